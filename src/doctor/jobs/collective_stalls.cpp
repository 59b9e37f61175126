#include "doctor/jobs/collective_stalls.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "doctor/jobs/job_rules.hpp"
#include "model/jobs/job_log.hpp"

namespace gpusleuth::doctor {
namespace {

using Stall = NcclLog::Stall;

// Whether all ranks must give this collective the same number of elements.
bool has_one_size(const Stall& stall) {
  return is_one_of(stall.operation, "ALLREDUCE BROADCAST _ALLGATHER_BASE _REDUCE_SCATTER_BASE");
}

// The ranks whose value differs from the value that more than half of all ranks have.
template <class Project>
StallOutlier find_minority(const std::vector<const Stall*>& stalls, Project project) {
  std::map<decltype(project(*stalls[0])), size_t> counts;
  for (const Stall* stall : stalls) {
    ++counts[project(*stall)];
  }
  const auto usual = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  StallOutlier outlier;
  for (const Stall* stall : stalls) {
    if (usual->second * 2 > stalls.size() && project(*stall) != usual->first) {
      outlier.ranks.push_back(stall->rank);
      outlier.evidence.push_back(stall->from);
    }
  }
  return outlier;
}

// Two ranks that wait in the same operation of one group, but in different collectives or with different sizes.
std::optional<std::pair<Stall, Stall>> find_disagreement(const NcclLog& log) {
  std::map<std::pair<std::string, double>, const Stall*> first_in;  // by group and number
  for (const Stall& stall : log.stalls) {
    // A send's partner is a receive.
    if (!stall.sequence || is_one_of(stall.operation, "SEND RECV COALESCED")) {
      continue;
    }
    const Stall& first = *first_in.try_emplace({stall.group, *stall.sequence}, &stall).first->second;
    if (first.operation != stall.operation || (has_one_size(stall) && first.elements != stall.elements)) {
      return std::pair(first, stall);
    }
  }
  return std::nullopt;
}

Finding describe_differing_stalls(const Stall& one, const Stall& other) {
  return mismatch_finding(
      fmt::format("collective number {:.0f} is {} of {:.0f} elements on rank {}, but {} of {:.0f} on rank {}",
                  one.sequence.value_or(0), one.operation, one.elements.value_or(0), one.rank, other.operation,
                  other.elements.value_or(0), other.rank),
      {one.from, other.from});
}

}  // namespace

// Sequence numbers compare only within one process group.
StallOutlier find_stall_outlier(const NcclLog& log) {
  const Stall& first = *std::ranges::min_element(
      log.stalls, {}, [](const Stall& stall) { return std::pair(!stall.sequence, stall.from.line); });
  std::vector<const Stall*> waiting;
  StallOutlier behind{.reason = "never reached the collective that the others wait in"};
  for (const Stall& stall : log.stalls) {
    if (stall.group == first.group && stall.enqueued && stall.enqueued < first.sequence && !stall.sequence) {
      behind.ranks.push_back(stall.rank);
      behind.evidence.push_back(stall.from);
    } else if (stall.group == first.group && stall.sequence) {
      waiting.push_back(&stall);
    }
  }
  if (!behind.ranks.empty() || waiting.empty()) {
    return behind;
  }
  StallOutlier odd = find_minority(waiting, [&](const Stall& stall) {
    std::optional<double> size;
    if (has_one_size(first)) {
      size = stall.elements;
    }
    return std::tuple(stall.sequence, stall.operation, size);
  });
  odd.reason = "waits in another collective than the others, or with another size";
  // A rank's silence means something only if nearly all others logged a timeout, because the first timeout gets the
  // rest killed. If the job's size is not known, a few lines with a gap between their ranks may only be an excerpt.
  constexpr size_t kFewestToGuessFrom = 7;
  unsigned world = log.ranks.value_or(0);
  if (!log.ranks && log.stalls.size() >= kFewestToGuessFrom) {
    world = log.stalls.back().rank + 1;
  }
  if (!odd.ranks.empty() || log.stalls.size() * 4 < size_t{world} * 3) {
    return odd;
  }
  StallOutlier silent{.reason = "logged no timeout while the others did, and so probably never joined the collective"};
  for (unsigned rank = 0; rank < world; ++rank) {
    if (!std::ranges::binary_search(log.stalls, rank, {}, &Stall::rank)) {
      silent.ranks.push_back(rank);
    }
  }
  return silent;
}

NcclLog join_nccl_logs(const Report& report) {
  NcclLog joined;
  std::map<unsigned, Stall> stalls;
  bool is_whole = false;
  unsigned highest_rank = 0;
  for (const HostReport& host : report.hosts) {
    for (const auto& log : host.facts.jobs.logs) {
      is_whole =
          is_whole || std::ranges::any_of(log->events, [](const LogEvent& event) { return event.signal != nullptr; });
      if (!log->hosts.empty()) {
        highest_rank = std::max(highest_rank, log->hosts.rbegin()->first);
      }
    }
    for (const NcclLog& log : host.facts.nccl_logs) {
      joined.ranks = std::max(joined.ranks, log.ranks);
      joined.nodes = std::max(joined.nodes, log.nodes);
      joined.hosts.insert(log.hosts.begin(), log.hosts.end());
      for (const Stall& stall : log.stalls) {
        stalls.try_emplace(stall.rank, stall);
      }
    }
  }
  std::ranges::transform(stalls, std::back_inserter(joined.stalls), [](const auto& entry) { return entry.second; });
  // A log that goes on until the launcher reports a signal is complete, so a rank that is missing from it logged
  // nothing.
  if (!joined.ranks && is_whole && !stalls.empty()) {
    joined.ranks = std::max(highest_rank, stalls.rbegin()->first) + 1;
  }
  return joined;
}

std::optional<Finding> explain_timeout(const NcclLog& log, const Finding& timeout) {
  if (log.stalls.empty()) {
    return std::nullopt;
  }
  const StallOutlier outlier = find_stall_outlier(log);
  if (const auto pair = find_disagreement(log)) {
    Finding finding = describe_differing_stalls(pair->first, pair->second);
    finding.ranks = outlier.ranks;
    finding.location = timeout.location;
    finding.first = timeout.first;
    return finding;
  }
  if (outlier.ranks.empty() && log.ranks && log.stalls.size() >= *log.ranks) {
    return std::nullopt;
  }
  Finding finding =
      job_finding(FindingId::job_rank_stuck,
                  "a collective timed out, and the log does not show which rank it waited for", timeout.evidence);
  finding.blame = Blame::either;
  finding.first = timeout.first;
  if (outlier.ranks.empty()) {
    finding.action =
        "The ranks that report the timeout are usually not the cause. Pass the logs of all ranks together to gpusleuth "
        "doctor, with PyTorch's flight recorder dumps. Or start the job with gpusleuth run, which shows where each "
        "rank is when it hangs.";
    finding.suspect = log.nodes > 1U ? Layer::nccl_multi : Layer::nccl;
    return finding;
  }
  finding.summary = fmt::format("{} {}", describe_ranks(outlier.ranks), outlier.reason);
  finding.ranks = outlier.ranks;
  if (!outlier.evidence.empty()) {
    finding.evidence.push_back(outlier.evidence.front());
  }
  return finding;
}

}  // namespace gpusleuth::doctor
