#include "doctor/jobs/stack_rules.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "doctor/jobs/job_rules.hpp"
#include "model/findings/job_verdict.hpp"
#include "model/jobs/stack_report.hpp"

namespace gpusleuth::doctor {
namespace {

using State = StackReport::State;

// The ranks, on all hosts, that are at the same place in the code. `report` is that of the first host, with the ranks
// of all.
struct Place {
  StackReport report;
  std::set<std::string> hosts;
};

using Places = std::vector<Place>;

// Groups the ranks by the latest report on each, leaving out those that went on. The places with the fewest ranks come
// first.
Places find_places(const SharedList<StackReport>& all) {
  // The nodes of a job notice a standstill within minutes of each other. Older lines are of an earlier attempt.
  constexpr double kLongestSpread = 1800;
  constexpr size_t kMostPlaces = 1024;
  std::vector<const StackReport*> reports;
  std::ranges::transform(all, std::back_inserter(reports), [](const auto& report) { return report.get(); });
  std::ranges::stable_sort(reports, {}, &StackReport::time);
  std::set<unsigned> ranks;
  std::set<std::pair<std::string_view, unsigned>> pids;
  Places places;
  for (auto latest = reports.rbegin(); latest != reports.rend() && places.size() < kMostPlaces; ++latest) {
    StackReport report = **latest;
    std::erase_if(report.ranks, [&](unsigned rank) { return !ranks.insert(rank).second; });
    std::erase_if(report.pids, [&](unsigned pid) { return !pids.emplace((*latest)->host, pid).second; });
    if (report.size() == 0 || report.state == State::went_on || report.time < reports.back()->time - kLongestSpread) {
      continue;
    }
    const auto known =
        std::ranges::find_if(places, [&](const Place& one) { return one.report.is_at_same_place(report); });
    if (known == places.end()) {
      places.push_back({std::move(report), {(*latest)->host}});
      continue;
    }
    known->hosts.insert(report.host);
    std::ranges::copy(report.ranks, std::back_inserter(known->report.ranks));
    std::ranges::copy(report.pids, std::back_inserter(known->report.pids));
  }
  for (Place& place : places) {
    std::ranges::sort(place.report.ranks);
  }
  std::ranges::sort(places, {}, [](const Place& place) {
    return std::tuple(place.report.size(), place.report.ranks, place.report.pids);
  });
  return places;
}

size_t count_ranks(std::span<const Place> places) {
  size_t count = 0;
  for (const Place& place : places) {
    count += place.report.size();
  }
  return count;
}

std::vector<unsigned> ranks_at(std::span<const Place> places) {
  std::vector<unsigned> ranks;
  for (const Place& place : places) {
    std::ranges::copy(place.report.ranks, std::back_inserter(ranks));
  }
  std::ranges::sort(ranks);
  return ranks;
}

// "rank 3 waits", "ranks 0-2 wait", "2 processes wait". `verb` is the plural form.
std::string with_verb(std::span<const Place> places, std::string_view verb, std::string_view singular) {
  const size_t count = count_ranks(places);
  const std::vector<unsigned> ranks = ranks_at(places);
  std::string subject = fmt::format("{} processes", count);
  if (!ranks.empty()) {
    subject = describe_ranks(ranks);
  } else if (count == 1) {
    subject = fmt::format("process {}", places.front().report.pids.front());
  }
  if (count == 1) {
    return fmt::format("{} {}", subject, singular);
  }
  return fmt::format("{} {}", subject, verb);
}

// " at train.py:26 in step", or nothing.
std::string at_line(const StackReport& report) {
  if (report.frames.empty()) {
    return "";
  }
  CodeLocation frame = innermost_user_frame(report.frames).value_or(report.frames.front());
  frame.file.erase(0, frame.file.rfind('/') + 1);
  return " at " + frame.to_text();
}

// "ranks 0-2 wait in all_reduce".
std::string describe_waiting(std::span<const Place> places) {
  const StackReport& most = places.back().report;
  const bool is_one_collective =
      std::ranges::all_of(places, [&](const Place& place) { return place.report.collective == most.collective; });
  std::string words = with_verb(places, "wait", "waits");
  if (is_one_collective && !most.collective.empty()) {
    words += " in " + most.collective;
  }
  return words;
}

std::string describe_standing(std::span<const Place> places) {
  const StackReport& report = places.front().report;
  if (report.state == State::ended) {
    return with_verb(places, "have ended", "has ended");
  }
  std::string words = with_verb(places, "are stuck", "is stuck");
  if (report.state == State::stopped) {
    words = with_verb(places, "are stopped by a signal", "is stopped by a signal");
  } else if (report.state == State::busy) {
    words = with_verb(places, "keep a CPU busy", "keeps a CPU busy");
  } else if (report.state == State::on_disk) {
    words = with_verb(places, "are blocked in the Linux kernel", "is blocked in the Linux kernel");
  }
  if (places.size() == 1) {
    return words + at_line(report);
  }
  return words + fmt::format(" at {} places", places.size());
}

std::string_view action_for(const StackReport& report) {
  switch (report.state) {
    case State::ended:
      return "Find out why it ended early. Common causes are a return that depends on the rank, and having fewer "
             "batches than the other ranks.";
    case State::stopped:
      return "Continue it with kill -CONT, and find out what stopped it.";
    case State::on_disk:
      return "A file system or a driver does not answer. Run gpusleuth doctor on that node, and check its mounts.";
    case State::busy:
      return "Look at that line for a loop that does not end. If the work really takes this long, do it before the job "
             "starts.";
    default:
      if (report.frames.empty()) {
        return "Allow gpusleuth to read the job's stacks, or attach a debugger, to see what it waits for.";
      }
      return "Find what that line waits for, such as data, a lock or a server, and give the wait a timeout.";
  }
}

void point_at(std::span<const Place> culprits, Finding& finding) {
  finding.ranks = ranks_at(culprits);
  finding.location = innermost_user_frame(culprits.front().report.frames);
  if (std::ranges::all_of(culprits, [&](const Place& place) { return place.hosts == culprits.front().hosts; }) &&
      culprits.front().hosts.size() == 1) {
    finding.host = *culprits.front().hosts.begin();
  }
}

// `culprits` do not wait for other ranks. `others` do, or are at the place where most of the job is.
Finding blame_ranks(std::span<const Place> culprits, std::span<const Place> others) {
  const StackReport& first = culprits.front().report;
  std::string summary = describe_standing(culprits);
  if (!others.empty() && others.back().report.waits()) {
    summary += ", while " + describe_waiting(others);
  } else if (!others.empty()) {
    summary += ", while " + describe_standing(others);
  }
  Finding finding = job_finding(FindingId::job_rank_stuck, std::move(summary), {});
  point_at(culprits, finding);
  const bool is_of_code = first.state == State::ended ||
                          ((first.state == State::asleep || first.state == State::busy) && !first.source_line.empty());
  finding.blame = is_of_code ? Blame::code : Blame::either;
  finding.action = action_for(first);
  return finding;
}

Finding blame_mismatch(std::span<const Place> places) {
  constexpr size_t kMostNamed = 3;
  std::vector<std::string> parts;
  for (const Place& place : places.first(std::min(places.size(), kMostNamed))) {
    parts.push_back(describe_waiting({&place, 1}) + at_line(place.report));
  }
  Finding finding = mismatch_finding(join(parts, ", but "), {});
  // Without a majority, nothing says who is wrong.
  if (const auto few = places.first(places.size() - 1); count_ranks(few) < places.back().report.size()) {
    point_at(few, finding);
  }
  return finding;
}

// Every rank that is known waits for others.
Finding judge_waiting(std::span<const Place> places) {
  const size_t count = count_ranks(places);
  const unsigned world_size = places.back().report.world_size;
  const bool is_mismatch =
      places.size() > 1 && std::ranges::all_of(places, [](const Place& place) {
        return place.report.state == State::in_collective && !contains_any(place.report.collective, "send|recv");
      });
  if (is_mismatch && count >= world_size) {
    return blame_mismatch(places);
  }
  Finding finding = job_finding(FindingId::job_rank_stuck, describe_waiting(places), {});
  finding.blame = Blame::either;
  if (count < world_size) {
    finding.summary +=
        fmt::format(", and the stacks of {} of the {} ranks are not here", world_size - count, world_size);
    finding.action =
        "The ranks that wait are not at fault. Pass the output of all the job's nodes to gpusleuth doctor.";
  } else if (count == 1) {
    finding.summary += at_line(places.front().report) + ", and the wait does not end";
    finding.location = innermost_user_frame(places.front().report.frames);
    finding.action = "Run it once with CUDA_LAUNCH_BLOCKING=1, so that its stack shows the call that never returns.";
  } else {
    if (places.size() == 1) {
      finding.summary += at_line(places.front().report);
    }
    finding.summary += ", and none of them is missing";
    finding.action =
        "Either the ranks disagree on a collective or its sizes, or the network or a GPU has stopped. Run gpusleuth "
        "doctor on the nodes. Set TORCH_NCCL_DEBUG_INFO_PIPE_FILE for the next run, so that the flight recorder can "
        "show which it is.";
  }
  return finding;
}

Finding judge_places(Places& places) {
  // A rank that was stopped or has gone explains all the others, whatever they do.
  const auto has_left = [](const Place& place) {
    return place.report.state == State::stopped || place.report.state == State::ended;
  };
  const bool some_have_left = std::ranges::any_of(places, has_left);
  const auto is_suspect = [&](const Place& place) {
    if (some_have_left) {
      return has_left(place);
    }
    return !place.report.waits();
  };
  auto others = std::ranges::stable_partition(places, is_suspect);
  if (others.size() == places.size()) {
    return judge_waiting(places);
  }
  // If most ranks are at one place, they are probably waiting for the rest in a way that we do not recognise.
  if (others.empty() && places.size() > 1 && 2 * places.back().report.size() > count_ranks(places)) {
    others = {places.end() - 1, places.end()};
  }
  return blame_ranks({places.begin(), others.begin()}, others);
}

// The stacks know the line, and see a rank that is absent. The recorders see which collective a GPU waits in.
void merge_into(Finding& recorded, Finding of_stacks) {
  const bool is_proved_mismatch =
      recorded.id == FindingId::job_collective_mismatch && recorded.severity > Severity::info;
  const bool stacks_say_more =
      of_stacks.id == FindingId::job_collective_mismatch || !of_stacks.ranks.empty() || of_stacks.location;
  if (stacks_say_more && !is_proved_mismatch) {
    std::swap(recorded, of_stacks);
  }
  recorded.severity = Severity::warning;
  std::ranges::move(of_stacks.evidence, std::back_inserter(recorded.evidence));
}

// A file that shows all of a job's ranks is one job. Files that show only some are one if their jobs have the same
// size.
std::vector<SharedList<StackReport>> separate_jobs(const SharedList<StackReport>& all) {
  std::map<std::string_view, SharedList<StackReport>> by_file;
  for (const auto& report : all) {
    by_file[report->from.source].push_back(report);
  }
  std::map<std::pair<unsigned, std::string_view>, SharedList<StackReport>> by_job;
  for (const auto& [file, reports] : by_file) {
    const unsigned world_size = reports.back()->world_size;
    const size_t shown = count_ranks(find_places(reports));
    std::string_view own_file;
    if (shown >= world_size) {
      own_file = file;
    }
    std::ranges::copy(reports, std::back_inserter(by_job[{world_size, own_file}]));
  }
  std::vector<SharedList<StackReport>> jobs;
  std::ranges::transform(by_job, std::back_inserter(jobs), [](auto& entry) { return std::move(entry.second); });
  return jobs;
}

}  // namespace

void judge_stacks(const JobFacts& jobs, std::vector<Finding>& findings) {
  constexpr size_t kMostStackEvidence = 3;
  std::vector<Finding> hangs;
  for (const SharedList<StackReport>& reports : separate_jobs(jobs.stack_reports)) {
    Places places = find_places(reports);
    if (places.empty()) {
      continue;
    }
    Finding finding = judge_places(places);
    for (const Place& place : places) {
      if (finding.evidence.size() + 1 < kMostStackEvidence || &place == &places.back()) {
        finding.evidence.push_back(place.report.from);
      }
    }
    // A log and its copy, or its recording, show the same hang.
    if (std::ranges::count(hangs, finding.summary, &Finding::summary) == 0) {
      hangs.push_back(std::move(finding));
    }
  }
  if (const auto recorded = std::ranges::find_if(findings, is_hang); recorded != findings.end() && hangs.size() == 1) {
    merge_into(*recorded, std::move(hangs.front()));
    return;
  }
  for (Finding& hang : hangs) {
    if (!findings.empty()) {
      hang.variant = fmt::format("stacks-{}", findings.size() + 1);
    }
    findings.push_back(std::move(hang));
  }
}

}  // namespace gpusleuth::doctor
