#include "doctor/jobs/ras_rules.hpp"

#include <algorithm>
#include <numeric>

#include "base/text.hpp"
#include "doctor/jobs/flight_mismatch.hpp"
#include "doctor/jobs/flight_rules.hpp"
#include "doctor/jobs/job_rules.hpp"

namespace gpusleuth::doctor {
namespace {

constexpr size_t kMostCited = 3;

// The first communicator that spans the whole job, or null. RAS numbers ranks within each communicator, and we take the
// numbers in this one to be the global ranks.
const RasCommunicator* find_world(const RasReport& report) {
  const auto found = std::ranges::find(report.communicators, report.gpus, &RasCommunicator::size);
  if (report.gpus == 0 || found == report.communicators.end()) {
    return nullptr;
  }
  return &*found;
}

// The ranks of one communicator that are behind the others, in one operation or in their status.
struct Lag {
  const RasCommunicator* communicator = nullptr;
  std::vector<unsigned> behind;  // empty if the text does not list them
  std::vector<unsigned> ahead;
  size_t behind_count = 0;
  size_t ahead_count = 0;
  std::string words;  // what those behind have done
  std::string operation;
  std::vector<Evidence> evidence;
};

// The text lists the ranks of small sets only. If just one set is not listed, it has the rest.
template <class Key>
std::map<Key, RasRankSet> complete_sets(std::map<Key, RasRankSet> sets, unsigned size) {
  constexpr unsigned kLargestCompleted = 65536;
  std::vector<unsigned> listed;
  std::vector<RasRankSet*> unlisted;
  for (auto& [key, set] : sets) {
    std::ranges::sort(set.ranks);
    listed.insert(listed.end(), set.ranks.begin(), set.ranks.end());
    if (set.ranks.empty()) {
      unlisted.push_back(&set);
    }
  }
  if (unlisted.size() == 1 && listed.size() + unlisted.front()->size == size && size <= kLargestCompleted) {
    std::vector<unsigned> all(size);
    std::iota(all.begin(), all.end(), 0U);
    std::ranges::sort(listed);
    std::ranges::set_difference(all, listed, std::back_inserter(unlisted.front()->ranks));
  }
  return sets;
}

// `slowest` is the key of the set that is behind.
template <class Key>
Lag make_lag(const RasCommunicator& communicator, const std::map<Key, RasRankSet>& sets, const Key& slowest) {
  Lag lag{.communicator = &communicator, .evidence = {sets.at(slowest).from}};
  for (auto& [key, set] : complete_sets(sets, communicator.size)) {
    if (key == slowest) {
      lag.behind = std::move(set.ranks);
      lag.behind_count = set.size;
      continue;
    }
    lag.ahead.insert(lag.ahead.end(), set.ranks.begin(), set.ranks.end());
    lag.ahead_count += set.size;
    if (lag.evidence.size() < kMostCited) {
      lag.evidence.push_back(set.from);
    }
  }
  std::ranges::sort(lag.ahead);
  return lag;
}

void add_lags(const RasCommunicator& communicator, std::vector<Lag>& lags) {
  for (const auto& [operation, sets] : communicator.counts) {
    if (sets.size() > 1) {
      Lag& lag = lags.emplace_back(make_lag(communicator, sets, sets.begin()->first));
      lag.operation = operation;
      lag.words = fmt::format("had not launched {} {} of communicator {}", operation, sets.begin()->first + 1,
                              communicator.hash);
    }
  }
  // Ranks leave a communicator one by one as a job ends, so a status matters only beside ranks that still use it.
  const std::map<std::string, RasRankSet>& statuses = communicator.statuses;
  const auto odd = std::ranges::find_if(statuses, [](const auto& status) { return status.first != "RUNNING"; });
  if (odd != statuses.end() && statuses.contains("RUNNING")) {
    lags.emplace_back(make_lag(communicator, statuses, odd->first)).words = fmt::format(
        "reported the status {} for communicator {}, in which other ranks are running", odd->first, communicator.hash);
  }
}

// Judges one report of RAS, which must outlive it. Each judge_ method gives nothing if it finds no such fault.
class ReportJudge {
 public:
  explicit ReportJudge(const RasReport& report) : report_(report) {
    if (const RasCommunicator* world = find_world(report)) {
      for (const auto& [rank, process] : world->processes) {
        rank_of_[process] = rank;
      }
    }
    // A short line can stand for thousands of ranks.
    constexpr size_t kMostComparedRanks = size_t{1} << 20U;
    size_t ranks = 0;
    for (const RasCommunicator& communicator : report.communicators) {
      if (communicator.counts.empty() && communicator.statuses.empty()) {
        continue;
      }
      ranks += communicator.size * (communicator.counts.size() + 1);
      if (ranks > kMostComparedRanks && !lags_.empty()) {
        break;
      }
      add_lags(communicator, lags_);
    }
  }

  [[nodiscard]] std::optional<Finding> judge_losses() const {
    if (report_.lost.empty() && report_.lost_counts.empty()) {
      return std::nullopt;
    }
    Finding finding = stuck_finding("processes of the job do not answer NCCL's RAS", report_.lost_counts);
    finding.action =
        "See whether the process still runs. If it does not, read the end of its output. If its node does not answer "
        "either, restart the job without that node.";
    std::set<Member> members;
    for (const RasLostProcess& lost : report_.lost) {
      finding.evidence.push_back(lost.from);
      members.insert(member_of(lost.process));
    }
    if (!members.empty()) {
      const bool is_dead = std::ranges::all_of(report_.lost, &RasLostProcess::is_dead);
      const std::string_view state = is_dead ? "has lost contact with" : "gets no answer from";
      finding.summary = fmt::format("NCCL's RAS {} {}", state, name_members(members, finding));
    }
    return finding;
  }

  [[nodiscard]] std::optional<Finding> judge_errors() const {
    const auto failed =
        std::ranges::find_if(report_.communicators, [](const RasCommunicator& one) { return !one.errors.empty(); });
    if (failed == report_.communicators.end()) {
      return std::nullopt;
    }
    return job_finding(FindingId::nccl_error,
                       fmt::format("ranks of communicator {} report an error to RAS", failed->hash), failed->errors);
  }

  [[nodiscard]] std::optional<Finding> judge_lags() const {
    if (lags_.empty()) {
      return std::nullopt;
    }
    if (std::optional<Finding> mismatch = find_crossed_counts()) {
      return mismatch;
    }
    // A rank that is ahead in any communicator waits there, so it is not the one that holds the job up.
    std::set<Member> waiting;
    for (const Lag& lag : lags_) {
      for (const unsigned rank : lag.ahead) {
        waiting.insert(member_of(*lag.communicator, rank));
      }
    }
    std::set<Member> stuck;
    const Lag* shown = &lags_.front();
    for (const Lag& lag : lags_) {
      std::set<Member> own;
      for (const unsigned rank : lag.behind) {
        if (Member member = member_of(*lag.communicator, rank); !waiting.contains(member)) {
          own.insert(std::move(member));
        }
      }
      // Where most ranks are behind, the few that are ahead may as well have made a call too many.
      if (!own.empty() && 2 * own.size() <= lag.behind_count + lag.ahead_count) {
        if (stuck.empty()) {
          shown = &lag;
        }
        stuck.merge(own);
      }
    }
    return describe_lag(*shown, stuck);
  }

 private:
  // A rank of the job, by the best name that the report has for it.
  struct Member {
    std::optional<unsigned> rank;  // global
    RasProcess process;            // only without a global rank
    std::string label;             // only without either

    auto operator<=>(const Member&) const = default;
  };

  [[nodiscard]] Member member_of(const RasProcess& process) const {
    const auto found = rank_of_.find(process);
    if (found == rank_of_.end()) {
      return Member{.process = process};
    }
    return Member{.rank = found->second};
  }

  [[nodiscard]] Member member_of(const RasCommunicator& communicator, unsigned rank) const {
    if (const auto found = communicator.processes.find(rank); found != communicator.processes.end()) {
      if (Member member = member_of(found->second);
          member.rank || communicator.size != report_.gpus || report_.gpus == 0) {
        return member;
      }
    }
    if (report_.gpus > 0 && communicator.size == report_.gpus) {
      return {.rank = rank};
    }
    return {.label = fmt::format("rank {} of communicator {}", rank, communicator.hash)};
  }

  [[nodiscard]] RasProcess process_of(const Member& member) const {
    const auto found = std::ranges::find_if(rank_of_, [&](const auto& known) { return known.second == member.rank; });
    if (found == rank_of_.end()) {
      return member.process;
    }
    return found->first;
  }

  // Also sets the finding's ranks, and its host if there is only one member.
  std::string name_members(const std::set<Member>& members, Finding& finding) const {
    std::vector<std::string> names;
    for (const Member& member : members) {
      if (member.rank) {
        finding.ranks.push_back(*member.rank);
      } else if (member.label.empty()) {
        names.push_back(describe_process(member.process));
      } else {
        names.push_back(member.label);
      }
    }
    if (names.size() > kMostCited) {
      names[kMostCited - 1] = fmt::format("{} more", names.size() - kMostCited + 1);
      names.resize(kMostCited);
    }
    if (!finding.ranks.empty()) {
      names.insert(names.begin(), describe_ranks(finding.ranks));
    }
    if (const RasProcess process = process_of(*members.begin()); members.size() == 1 && !process.host.empty()) {
      finding.host = process.host;
      if (!finding.ranks.empty()) {
        names.front() += fmt::format(" ({})", describe_process(process));
      }
    }
    return join(names, " and ");
  }

  [[nodiscard]] Finding describe_lag(const Lag& lag, const std::set<Member>& stuck) const {
    Finding finding = stuck_finding("", lag.evidence);
    if (stuck.empty()) {
      finding.summary =
          fmt::format("{} of {} ranks {}", lag.behind_count, lag.behind_count + lag.ahead_count, lag.words);
      finding.action =
          "Check whether the ranks that are ahead have called one collective too many. The flight recorder dumps of "
          "all ranks show each call.";
      return finding;
    }
    const bool are_all_here = std::ranges::count_if(lag.behind, [&](unsigned rank) {
                                return stuck.contains(member_of(*lag.communicator, rank));
                              }) == std::ssize(stuck);
    const std::string names = name_members(stuck, finding);
    if (are_all_here) {
      finding.summary = fmt::format("{} {}", names, lag.words);
    } else {
      finding.summary = fmt::format("{} fell behind in several communicators; one {}", names, lag.words);
    }
    finding.action =
        "Read that process's output, and look at its stack with py-spy dump --pid PID. If it is stuck in a CUDA call, "
        "run "
        "gpusleuth doctor on its node.";
    return finding;
  }

  // One rank has launched more of one operation and another more of another, so they have called different ones.
  [[nodiscard]] std::optional<Finding> find_crossed_counts() const {
    for (auto one = lags_.begin(); one != lags_.end(); ++one) {
      for (auto other = one + 1; other != lags_.end() && other->communicator == one->communicator; ++other) {
        if (other->operation.empty() || one->behind.empty() || other->behind.empty() ||
            !std::ranges::includes(other->ahead, one->behind) || !std::ranges::includes(one->ahead, other->behind)) {
          continue;
        }
        const Lag* fewer = &*one;
        const Lag* more = &*other;
        if (fewer->behind.size() > more->behind.size()) {
          std::swap(fewer, more);
        }
        const Lag& few = *fewer;
        const Lag& many = *more;
        std::set<Member> members;
        for (const unsigned rank : few.behind) {
          members.insert(member_of(*few.communicator, rank));
        }
        Finding finding = mismatch_finding("", {few.evidence[0], few.evidence[1], many.evidence[0], many.evidence[1]});
        finding.summary =
            fmt::format("{} launched {} where others launched {}, in communicator {}", name_members(members, finding),
                        many.operation, few.operation, few.communicator->hash);
        if (few.behind.size() == many.behind.size()) {
          finding.ranks.clear();
          finding.host.clear();
        }
        return finding;
      }
    }
    return std::nullopt;
  }

  const RasReport& report_;
  std::map<RasProcess, unsigned> rank_of_;
  std::vector<Lag> lags_;
};

// The text of a job without a fault names no communicator.
bool are_of_one_job(const RasReport& one, const RasReport& other) {
  if (one.communicators.empty() || other.communicators.empty()) {
    return one.gpus == other.gpus;
  }
  std::set<std::string_view> hashes;
  for (const RasCommunicator& communicator : one.communicators) {
    hashes.insert(communicator.hash);
  }
  return std::ranges::any_of(other.communicators, [&](const RasCommunicator& c) { return hashes.contains(c.hash); });
}

// The lowest count of each operation that differs, and each status that does. Those ahead may queue more meanwhile.
std::set<std::string> list_differences(const RasReport& report) {
  std::set<std::string> differences;
  for (const RasCommunicator& communicator : report.communicators) {
    for (const auto& [operation, sets] : communicator.counts) {
      differences.insert(fmt::format("{} {} {}", communicator.hash, operation, sets.begin()->first));
    }
    for (const auto& [status, set] : communicator.statuses) {
      differences.insert(fmt::format("{} {} {}", communicator.hash, status, set.size));
    }
  }
  return differences;
}

// `reports` are of one job, oldest first.
std::optional<Finding> judge_reports_of_job(std::span<const RasReport* const> reports) {
  constexpr double kShortestPause = 5;
  const RasReport& last = *reports.back();
  const ReportJudge judge(last);
  if (std::optional<Finding> losses = judge.judge_losses()) {
    return losses;
  }
  if (std::optional<Finding> errors = judge.judge_errors()) {
    return errors;
  }
  std::optional<Finding> finding = judge.judge_lags();
  if (!finding) {
    return std::nullopt;
  }
  const std::set<std::string> differences = list_differences(last);
  for (auto earlier = reports.rbegin() + 1; earlier != reports.rend(); ++earlier) {
    const std::set<std::string> before = list_differences(**earlier);
    if (before.empty() || !std::ranges::includes(differences, before)) {
      break;
    }
    if (!last.time || !(*earlier)->time || *last.time - *(*earlier)->time >= kShortestPause) {
      finding->summary += ". Two queries of RAS show the same";
      return finding;
    }
  }
  finding->severity = Severity::info;
  finding->summary += ". This is only a hint, because the ranks of a healthy job also differ for a moment";
  return finding->advise(
      Remedy::watch,
      "Run ncclras -v again in a minute, and pass both answers. If the counts are still the same, the job hangs.");
}

// Each job's reports, in the order of their times if all have one, and else in that of the input.
std::vector<std::vector<const RasReport*>> sort_into_jobs(const SharedList<RasReport>& reports) {
  constexpr size_t kMostOpenJobs = 64;
  std::vector<std::vector<const RasReport*>> jobs;
  for (const auto& report : reports) {
    const auto open = std::span(jobs).last(std::min(jobs.size(), kMostOpenJobs));
    const auto job =
        std::ranges::find_if(open, [&](const auto& known) { return are_of_one_job(*known.back(), *report); });
    if (job == open.end()) {
      jobs.push_back({report.get()});
    } else {
      job->push_back(report.get());
    }
  }
  for (std::vector<const RasReport*>& job : jobs) {
    if (std::ranges::all_of(job, [](const RasReport* report) { return report->time.has_value(); })) {
      std::ranges::stable_sort(job, {}, &RasReport::time);
    }
  }
  return jobs;
}

}  // namespace

RasVerdict judge_ras_reports(const SharedList<RasReport>& reports) {
  RasVerdict verdict;
  const auto jobs = sort_into_jobs(reports);
  for (const std::vector<const RasReport*>& job : jobs) {
    if (std::optional<Finding> finding = judge_reports_of_job(job)) {
      verdict.findings.push_back(std::move(*finding));
    }
    for (const RasReport* report : job) {
      if (const RasCommunicator* world = find_world(*report); world != nullptr && jobs.size() == 1) {
        verdict.processes.insert(world->processes.begin(), world->processes.end());
      }
    }
  }
  return verdict;
}

std::string describe_process(const RasProcess& process) {
  std::string words = fmt::format("process {} on {}", process.pid, process.host);
  if (process.gpu) {
    words += fmt::format(" with GPU {}", *process.gpu);
  }
  return words;
}

}  // namespace gpusleuth::doctor
