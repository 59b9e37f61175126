#include "formats/collectives/flight_calls.hpp"

#include <algorithm>

namespace gpusleuth {
namespace {

using Batch = std::span<const FlightCall>;
using EntryKind = FlightEntry::Kind;
using State = FlightEntry::State;

bool closes_batch(const FlightCall& call) { return call.operation.ends_with("coalesced"); }

// A single call is a batch of one. The numbers start again where a group was destroyed and made anew, and only what
// follows the last such point is kept.
std::vector<Batch> split_into_batches(Batch entries) {
  std::vector<Batch> batches;
  size_t start = 0;
  for (size_t at = 1; at <= entries.size(); ++at) {
    const FlightCall& before = entries[at - 1];
    const bool is_end = at == entries.size();
    if (is_end || closes_batch(before) || entries[at].collective_number != before.collective_number ||
        entries[at].transfer_number != before.transfer_number) {
      batches.push_back(entries.subspan(start, at - start));
      start = at;
    }
    if (!is_end && entries[at].collective_number < before.collective_number) {
      batches.clear();
    }
  }
  return batches;
}

// If a group has finished a send or a receive whose entry still says otherwise, that one was in a batch.
bool sends_in_batches(std::span<const Batch> batches, const FlightGroupStatus& status) {
  return std::ranges::any_of(batches, [&](Batch batch) {
    return batch.front().kind != EntryKind::collective &&
           (batch.size() > 1 ||
            (batch.front().transfer_number == status.last_finished && batch.front().state == State::queued));
  });
}

// In a dump without finished entries, a batch is finished if its closing entry was made and is gone.
bool was_closed_and_finished(Batch batch, const FlightGroupStatus& status, bool group_sends_in_batches) {
  if (!status.lacks_finished_entries || closes_batch(batch.back())) {
    return false;
  }
  if (batch.front().kind == EntryKind::collective) {
    return batch.size() > 1 && batch.front().collective_number - 1 != status.last_enqueued;
  }
  return group_sends_in_batches && batch.front().transfer_number - 1 != status.last_enqueued;
}

}  // namespace

std::vector<FlightCall> resolve_calls(Batch entries, const FlightGroupStatus& status) {
  const std::vector<Batch> batches = split_into_batches(entries);
  const bool group_sends_in_batches = sends_in_batches(batches, status);
  std::vector<FlightCall> calls;
  for (const Batch batch : batches) {
    State state = batch.back().state;
    if (was_closed_and_finished(batch, status, group_sends_in_batches)) {
      state = State::finished;
    }
    if (batch.front().kind == EntryKind::collective) {
      // The buffer may have lost the start of its oldest batch.
      const bool may_be_cut = batch.front().place == 0 && closes_batch(batch.back()) && state == State::finished;
      if (!may_be_cut && batch.back().entry["is_p2p"].integer() != 1) {
        FlightCall& call = calls.emplace_back(batch.back());
        call.state = state;
        call.parts = batch;
      }
      continue;
    }
    for (const FlightCall& call : batch) {
      if (call.kind != EntryKind::collective) {
        calls.emplace_back(call).state = state;
      }
    }
  }
  // A group's collectives finish in order.
  const auto last_finished = std::find_if(calls.rbegin(), calls.rend(), [](const FlightCall& call) {
    return call.kind == EntryKind::collective && call.state == State::finished;
  });
  for (FlightCall& call : std::span(calls.begin(), last_finished.base())) {
    if (call.kind == EntryKind::collective) {
      call.state = State::finished;
    }
  }
  return calls;
}

}  // namespace gpusleuth
