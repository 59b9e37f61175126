#include "doctor/jobs/flight_waits.hpp"

#include <algorithm>

namespace gpusleuth::doctor {
namespace {

using Kind = FlightEntry::Kind;
using Reason = Culprit::Reason;

const FlightEntry* oldest_unfinished(const FlightRecord& record) {
  const auto found = std::ranges::find(record.entries, false, &FlightEntry::is_finished);
  if (found == record.entries.end()) {
    return nullptr;
  }
  return &*found;
}

// The oldest unfinished send or receive of a rank, and the others of its batch.
std::vector<const FlightEntry*> current_transfers(const FlightRecord& record) {
  std::vector<const FlightEntry*> batch;
  const FlightEntry* first = oldest_unfinished(record);
  if (first == nullptr || first->kind == Kind::collective) {
    return batch;
  }
  for (const FlightEntry& entry : record.entries) {
    if (entry.kind != Kind::collective && !entry.is_finished() && entry.group == first->group &&
        entry.number == first->number) {
      batch.push_back(&entry);
    }
  }
  return batch;
}

bool has_ended_without_a_rank(const FlightJob& job, RankCall call) {
  return call.entry->is_finished() && needs_all_ranks(*call.entry) && job.is_comparable(call) &&
         !job.progress_of(call).not_called.empty();
}

void sort_and_drop_repeats(std::vector<unsigned>& ranks) {
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
}

// Builds a WaitGraph. It finds where each rank waits, then which ranks each of those waits lacks, then whom to blame.
class WaitTracer {
 public:
  explicit WaitTracer(const FlightJob& job) : job_(job) {}

  WaitGraph trace() && {
    for (const auto& [rank, record] : job_.records()) {
      place_rank(rank, *record);
    }
    for (Wait& wait : graph_.waits) {
      if (job_.is_comparable(wait.call)) {
        list_absent_from_collective(wait);
      } else {
        list_absent_peers(wait);
      }
    }
    // A culprit is described by the largest collective that it holds up.
    std::vector<const Wait*> order;
    std::ranges::transform(graph_.waits, std::back_inserter(order), [](const Wait& wait) { return &wait; });
    std::ranges::stable_sort(order, std::greater(), [](const Wait* wait) {
      return std::pair(wait->call.entry->kind == Kind::collective, wait->ranks.size());
    });
    for (const Wait* wait : order) {
      blame_absent_ranks(*wait);
    }
    blame_ranks_without_dump(order);
    if (graph_.culprits.empty() && !order.empty()) {
      explain_without_culprit(order);
    }
    return std::move(graph_);
  }

 private:
  // Only a collective is shared between ranks.
  Wait* find_or_add_wait(RankCall call) {
    const Wait first{.call = call, .is_presumed = true};
    if (!job_.is_comparable(call)) {
      return &graph_.waits.emplace_back(first);
    }
    Wait*& shared = collectives_[{&job_.group_of(call), call.entry->number}];
    if (shared == nullptr) {
      shared = &graph_.waits.emplace_back(first);
    }
    return shared;
  }

  void place_rank(unsigned rank, const FlightRecord& record) {
    RankCall call{rank, oldest_unfinished(record)};
    const bool is_presumed = call.entry == nullptr;
    if (is_presumed) {
      if (record.entries.empty() || !has_ended_without_a_rank(job_, {rank, &record.entries.back()})) {
        return;
      }
      call.entry = &record.entries.back();
    }
    Wait* wait = find_or_add_wait(call);
    wait->ranks.push_back(rank);
    wait->is_presumed = wait->is_presumed && is_presumed;
    graph_.wait_of[rank] = wait;
    if (const FlightEntry* entry = find_entry_left_behind(rank, record)) {
      left_behind_[rank] = entry;
    }
  }

  [[nodiscard]] const FlightEntry* find_entry_left_behind(unsigned rank, const FlightRecord& record) const {
    const auto found = std::ranges::find_if(record.entries, [&](const FlightEntry& entry) {
      const RankCall call{rank, &entry};
      if (entry.is_finished() || !needs_all_ranks(entry) || !job_.is_comparable(call)) {
        return false;
      }
      const FlightJob::Progress& progress = job_.progress_of(call);
      return progress.not_called.empty() && progress.finished > 0 &&
             progress.finished + job_.group_of(call).missing.size() >= progress.unfinished.size();
    });
    if (found == record.entries.end()) {
      return nullptr;
    }
    return &*found;
  }

  void list_absent_from_collective(Wait& wait) const {
    const FlightJob::Progress& progress = job_.progress_of(wait.call);
    wait.absent = progress.not_called;
    std::ranges::set_difference(progress.unfinished, wait.ranks, std::back_inserter(wait.absent));
    sort_and_drop_repeats(wait.absent);
    wait.missing = job_.group_of(wait.call).missing;
  }

  void list_absent_peers(Wait& wait) const {
    for (const FlightEntry* entry : current_transfers(*job_.records().at(wait.call.rank))) {
      if (!entry->peer || find_counterpart(job_, {wait.call.rank, entry})) {
        continue;
      }
      if (wait.absent.empty() && wait.missing.empty()) {
        wait.call.entry = entry;
      }
      if (job_.records().contains(*entry->peer)) {
        wait.absent.push_back(*entry->peer);
      } else {
        wait.missing.push_back(*entry->peer);
      }
    }
    sort_and_drop_repeats(wait.absent);
    sort_and_drop_repeats(wait.missing);
  }

  [[nodiscard]] RankCall last_call(unsigned rank) const {
    const std::vector<FlightEntry>& entries = job_.records().at(rank)->entries;
    if (entries.empty()) {
      return {rank};
    }
    return {rank, &entries.back()};
  }

  void blame_absent_ranks(const Wait& wait) {
    for (const unsigned rank : wait.absent) {
      if (!graph_.wait_of.contains(rank)) {
        graph_.culprits.try_emplace(rank, Culprit{Reason::never_called, &wait, last_call(rank)});
      } else if (const auto entry = left_behind_.find(rank); entry != left_behind_.end()) {
        graph_.culprits.try_emplace(rank, Culprit{Reason::left_behind, &wait, {rank, entry->second}});
      }
    }
  }

  // A rank often fails to write a dump through no fault of its own, and it may be waiting for a known culprit. So such
  // ranks are blamed only if there is no other culprit, and only for a wait that nothing else explains.
  void blame_ranks_without_dump(std::span<const Wait* const> waits) {
    if (2 * job_.records().size() < job_.world_size()) {
      return;
    }
    const bool has_known_culprit = !graph_.culprits.empty();
    std::set<unsigned> undecided;
    for (const Wait* wait : waits) {
      if (has_known_culprit) {
        undecided.insert(wait->missing.begin(), wait->missing.end());
      } else if (wait->absent.empty() && !left_behind_.contains(wait->call.rank)) {
        for (const unsigned rank : wait->missing) {
          graph_.culprits.try_emplace(rank, Culprit{Reason::no_dump, wait, {rank}});
        }
      }
    }
    graph_.undecided.assign(undecided.begin(), undecided.end());
  }

  void explain_without_culprit(std::span<const Wait* const> order) {
    const auto complete = std::ranges::find_if(order, [](const Wait* wait) { return wait->absent.empty(); });
    if (complete == order.end()) {
      find_cycle(order.front());
      return;
    }
    if ((*complete)->missing.empty() && job_.is_comparable((*complete)->call)) {
      blame_ranks_that_never_started(**complete);
      if (graph_.culprits.empty()) {
        blame_ranks_that_stopped_calling(**complete);
      }
    }
    if (graph_.culprits.empty()) {
      graph_.complete_wait = *complete;
    }
  }

  // Here every wait lacks a rank, and every such rank waits elsewhere, so following them must lead round a cycle.
  void find_cycle(const Wait* wait) {
    std::vector<const Wait*>& path = graph_.cycle;
    std::set<const Wait*> seen;
    for (; seen.insert(wait).second; wait = graph_.wait_of.at(wait->absent.front())) {
      path.push_back(wait);
    }
    path.erase(path.begin(), std::ranges::find(path, wait));
  }

  void blame_ranks_that_never_started(const Wait& wait) {
    std::vector<RankCall> queued;
    bool has_any_started = false;
    for (const unsigned rank : wait.ranks) {
      const FlightEntry* entry = oldest_unfinished(*job_.records().at(rank));
      has_any_started = has_any_started || (entry != nullptr && entry->state == FlightEntry::State::started);
      if (entry != nullptr && entry->state == FlightEntry::State::queued) {
        queued.push_back({rank, entry});
      }
    }
    if (has_any_started) {
      for (const RankCall call : queued) {
        graph_.culprits[call.rank] = {Reason::never_started, &wait, call};
      }
    }
  }

  // The CPU of a healthy rank keeps queuing calls until it blocks, and all ranks block at the same line. So a rank that
  // has queued fewer calls stopped early.
  void blame_ranks_that_stopped_calling(const Wait& wait) {
    std::set<const FlightJob::Progress*> seen;
    for (const unsigned caller : wait.ranks) {
      for (const FlightEntry& entry : job_.records().at(caller)->entries) {
        if (entry.is_finished() || !job_.is_comparable({caller, &entry})) {
          continue;
        }
        const FlightJob::Progress& progress = job_.progress_of({caller, &entry});
        if (!seen.insert(&progress).second || progress.not_called.size() > progress.unfinished.size()) {
          continue;
        }
        for (const unsigned rank : progress.not_called) {
          if (std::ranges::binary_search(wait.ranks, rank)) {
            graph_.culprits[rank] = {Reason::stopped_calling, &wait, last_call(rank)};
          }
        }
      }
    }
  }

  const FlightJob& job_;
  WaitGraph graph_;
  std::map<std::pair<const FlightJob::Group*, int64_t>, Wait*> collectives_;  // by group and number
  std::map<unsigned, const FlightEntry*> left_behind_;                        // by rank
};

}  // namespace

WaitGraph trace_waits(const FlightJob& job) { return WaitTracer(job).trace(); }

std::optional<RankCall> find_counterpart(const FlightJob& job, RankCall transfer) {
  if (!transfer.entry->peer) {
    return std::nullopt;
  }
  const auto peer = job.records().find(*transfer.entry->peer);
  if (peer == job.records().end()) {
    return std::nullopt;
  }
  for (const FlightEntry* entry : current_transfers(*peer->second)) {
    const RankCall other{peer->first, entry};
    if (entry->kind != transfer.entry->kind && entry->peer == transfer.rank &&
        &job.group_of(other) == &job.group_of(transfer)) {
      return other;
    }
  }
  return std::nullopt;
}

bool was_running(const FlightJob& job) {
  for (const auto& [rank, record] : job.records()) {
    if (record->was_running) {
      return true;
    }
    // A rank has gone on from a collective that another's dump knows nothing of, so that dump is older.
    for (size_t at = 0; at + 1 < record->entries.size(); ++at) {
      if (has_ended_without_a_rank(job, {rank, &record->entries[at]})) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace gpusleuth::doctor
