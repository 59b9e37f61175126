#include "doctor/jobs/flight_rules.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "doctor/jobs/flight_mismatch.hpp"
#include "doctor/jobs/job_rules.hpp"

namespace gpusleuth::doctor {
namespace {

using Reason = Culprit::Reason;

struct Wording {
  std::string_view claim;  // stands between the ranks and an operation
  std::string_view role;   // of the culprit's own call
  std::string_view action;
};

constexpr std::string_view kLookAtGpu =
    "Look for a CUDA error in that rank's output, and run gpusleuth doctor on its node to see whether its GPU has "
    "logged an Xid.";

// By Reason.
constexpr auto kWordings = std::to_array<Wording>({
    {"never joined", "its last call",
     "Read that rank's output, and the code that follows its last collective. It has either stopped there or skipped "
     "the call. If you start the job with gpusleuth run, the next hang will show the exact line."},
    {"fell behind on the GPU, and never reached", "a call that other ranks have finished", kLookAtGpu},
    {"queued but never started", "its oldest unfinished call", kLookAtGpu},
    {"stopped calling collectives before the others did, and never finished", "its last call", kLookAtGpu},
    {"left no dump, and no other rank is missing from", "",
     "If that rank's dump is on another node, pass it too. If there is none, the rank had died or frozen: read the end "
     "of its output, and run gpusleuth doctor on its node."},
});

const Wording& wording_of(Reason reason) { return kWordings.at(static_cast<size_t>(reason)); }

std::string say_that_ranks_wait(std::span<const unsigned> ranks) {
  if (ranks.size() == 1) {
    return describe_ranks(ranks) + " waits";
  }
  return describe_ranks(ranks) + " wait";
}

// `ranks` are culprits for one reason.
std::string describe_stuck_ranks(const FlightJob& job, const WaitGraph& graph, std::span<const unsigned> ranks) {
  const Culprit& first = graph.culprits.at(ranks.front());
  const Wait& wait = *first.wait;
  std::vector<unsigned> here;
  std::vector<unsigned> elsewhere;
  for (const unsigned rank : ranks) {
    if (graph.culprits.at(rank).wait == &wait) {
      here.push_back(rank);
    } else {
      elsewhere.push_back(rank);
    }
  }
  std::vector<unsigned> waiting;
  std::ranges::set_difference(wait.ranks, ranks, std::back_inserter(waiting));
  std::string words =
      fmt::format("{} {} {}", describe_ranks(here), wording_of(first.reason).claim, job.describe(wait.call));
  if (!waiting.empty()) {
    words += ", in which " + say_that_ranks_wait(waiting);
  }
  if (!elsewhere.empty()) {
    const Wait& other = *graph.culprits.at(elsewhere.front()).wait;
    const bool is_one_wait =
        std::ranges::all_of(elsewhere, [&](unsigned rank) { return graph.culprits.at(rank).wait == &other; });
    std::string operation = "other operations";
    if (is_one_wait) {
      operation = job.describe(other.call);
    }
    words += fmt::format("; {} {} {}", describe_ranks(elsewhere), wording_of(first.reason).claim, operation);
  }
  return words;
}

Evidence cite_culprit(const FlightJob& job, const Culprit& culprit) {
  if (culprit.call.entry != nullptr) {
    return job.cite(culprit.call, wording_of(culprit.reason).role);
  }
  const unsigned rank = culprit.call.rank;
  if (culprit.reason == Reason::no_dump) {
    return {job.records().at(culprit.wait->call.rank)->source, 0,
            fmt::format("the job has {} ranks; {} of them have a readable dump of this run, and rank {} has none",
                        job.world_size(), job.records().size(), rank)};
  }
  return {job.records().at(rank)->source, 0, fmt::format("rank {} has no unfinished operation", rank)};
}

void add_waiting_line(Finding& finding, const Wait& wait) {
  if (wait.call.entry->location) {
    finding.location = *wait.call.entry->location;
    finding.summary += fmt::format(". Rank {} waits at {}", wait.call.rank, finding.location->to_text());
  }
}

Finding describe_culprits(const FlightJob& job, const WaitGraph& graph) {
  constexpr size_t kMostCited = 2;
  Finding finding = stuck_finding("", {});
  std::map<Reason, std::vector<unsigned>> by_reason;
  for (const auto& [rank, culprit] : graph.culprits) {
    by_reason[culprit.reason].push_back(rank);
    finding.ranks.push_back(rank);
  }
  std::vector<std::string> claims;
  for (const auto& [reason, ranks] : by_reason) {
    claims.push_back(describe_stuck_ranks(job, graph, ranks));
    for (size_t at = 0; at < ranks.size() && finding.evidence.size() < kMostCited; ++at) {
      finding.evidence.push_back(cite_culprit(job, graph.culprits.at(ranks[at])));
    }
  }
  const Culprit& first = graph.culprits.at(by_reason.begin()->second.front());
  finding.summary = join(claims, "; ");
  finding.action = wording_of(first.reason).action;
  finding.evidence.push_back(job.cite(first.wait->call, "where it waits"));
  if (first.call.entry != nullptr && first.call.entry->location) {
    finding.location = *first.call.entry->location;
    const std::string_view which = first.call.entry->is_finished() ? "its last collective call" : "an unfinished call";
    finding.summary += fmt::format(". Rank {} made {} at {}", first.call.rank, which, finding.location->to_text());
  } else {
    add_waiting_line(finding, *first.wait);
  }
  if (!graph.undecided.empty()) {
    finding.summary += fmt::format(". There is no dump of {}, which may be stuck too", describe_ranks(graph.undecided));
  }
  return finding;
}

constexpr std::string_view kPassAllDumps =
    "To see which rank is missing, pass the dumps of all ranks together. The name of each file must end with its rank.";

Finding describe_complete_wait(const FlightJob& job, const Wait& wait) {
  Finding finding = stuck_finding(fmt::format("{} in {}", say_that_ranks_wait(wait.ranks), job.describe(wait.call)),
                                  {job.cite(wait.call, "where it waits")});
  if (wait.missing.empty()) {
    finding.summary += ", and no rank is known to be absent from it";
    finding.action =
        "The network or a GPU is the likely cause. Pass the job's output too, and run gpusleuth doctor on the nodes of "
        "these ranks.";
  } else {
    finding.summary +=
        fmt::format(", but only {} of {} ranks have a dump here", job.records().size(), job.world_size());
    finding.action = kPassAllDumps;
  }
  add_waiting_line(finding, wait);
  return finding;
}

// Whether the dumps of a job that is running normally could look the same.
bool is_doubtful(const WaitGraph& graph) {
  if (graph.complete_wait != nullptr) {
    return graph.complete_wait->missing.empty();
  }
  // A send is often queued long before its receive, and then holds nothing up.
  const auto is_transfer = [](const Wait* wait) { return wait->call.entry->kind != FlightEntry::Kind::collective; };
  return std::ranges::all_of(graph.waits, &Wait::is_presumed) ||
         (std::ranges::any_of(graph.cycle, is_transfer) && !std::ranges::all_of(graph.cycle, is_transfer));
}

bool shows_timeout(const FlightJob& job) {
  return std::ranges::any_of(job.records(), [](const auto& rank) {
    return std::ranges::count(rank.second->entries, FlightEntry::State::timed_out, &FlightEntry::state) > 0;
  });
}

std::optional<Finding> judge_job(const FlightJob& job, bool has_timed_out) {
  const WaitGraph graph = trace_waits(job);
  if (std::optional<Finding> mismatch = find_mismatch(job, graph)) {
    return mismatch;
  }
  if (graph.waits.empty()) {
    return std::nullopt;
  }
  has_timed_out = has_timed_out || shows_timeout(job);
  const bool seems_to_run = !has_timed_out && was_running(job);
  // gloo's dumps do not tell a failed collective from a finished one, so they cannot prove progress.
  if (seems_to_run && job.group_of(graph.waits.front().call).about->backend != "gloo") {
    return std::nullopt;
  }
  Finding finding;
  if (!graph.culprits.empty()) {
    finding = describe_culprits(job, graph);
  } else if (graph.complete_wait != nullptr) {
    finding = describe_complete_wait(job, *graph.complete_wait);
  } else {
    finding = describe_cycle(job, graph);
  }
  if (seems_to_run || (!has_timed_out && is_doubtful(graph))) {
    finding.severity = Severity::info;
    finding.summary += ". This is only a hint, because the dumps of a healthy job can look the same";
  }
  return finding;
}

std::optional<Finding> judge_unknown_rank(const FlightRecord& record) {
  const auto entry = std::ranges::find(record.entries, false, &FlightEntry::is_finished);
  if (record.rank || record.was_running || entry == record.entries.end()) {
    return std::nullopt;
  }
  const std::string call =
      fmt::format("{} {} of {}", entry->operation, entry->number, record.groups[entry->group].to_text());
  Finding finding = stuck_finding(fmt::format("a rank waits in {}, and its dump does not tell which rank it is", call),
                                  {{record.source, 0, call + ", not finished"}});
  if (entry->location) {
    finding.location = *entry->location;
    finding.summary += ". It waits at " + finding.location->to_text();
  }
  finding.action = kPassAllDumps;
  return finding;
}

// Why the dumps of a job without an alarm cannot show that all was well. Empty if they can.
std::string find_gap(const FlightJob& job, const std::optional<Finding>& hint) {
  if (hint) {
    return "the flight recorders do not show whether the job was healthy; pass the job's output too";
  }
  if (job.records().size() < job.world_size()) {
    return fmt::format("only {} of {} ranks have a flight recorder dump here", job.records().size(), job.world_size());
  }
  // gloo's dumps list no ranks, and mark a collective that failed as finished.
  if (job.records().size() == 1 &&
      std::ranges::count(job.records().begin()->second->groups, "gloo", &FlightGroup::backend) > 0) {
    return "one rank's gloo dump cannot show whether the job hung; pass the dumps of all ranks";
  }
  const bool is_blank = std::ranges::all_of(job.records(), [](const auto& rank) {
    return rank.second->entries.empty() && rank.second->last_finished.empty();
  });
  if (is_blank) {
    return "the flight recorders have recorded nothing; set TORCH_FR_BUFFER_SIZE=2000";
  }
  return "";
}

}  // namespace

FlightVerdict judge_flight_records(const SharedList<FlightRecord>& records, bool has_timed_out) {
  FlightVerdict verdict;
  for (const FlightJob& job : split_into_jobs(records)) {
    std::optional<Finding> finding = judge_job(job, has_timed_out);
    if (verdict.gap.empty() && (!finding || finding->severity == Severity::info)) {
      verdict.gap = find_gap(job, finding);
    }
    if (finding) {
      verdict.findings.push_back(std::move(*finding));
    }
  }
  for (auto record = records.begin(); verdict.findings.empty() && record != records.end(); ++record) {
    if (std::optional<Finding> finding = judge_unknown_rank(**record)) {
      verdict.findings.push_back(std::move(*finding));
    }
  }
  return verdict;
}

Finding stuck_finding(std::string summary, std::vector<Evidence> evidence) {
  Finding finding = job_finding(FindingId::job_rank_stuck, std::move(summary), std::move(evidence));
  finding.blame = Blame::either;
  finding.retry_can_help = true;
  return finding;
}

}  // namespace gpusleuth::doctor
