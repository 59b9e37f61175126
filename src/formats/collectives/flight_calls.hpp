#pragma once

#include "formats/collectives/data_tree.hpp"
#include "model/jobs/flight_record.hpp"

namespace gpusleuth {

// An entry of a dump, with only what is needed to decide its state and whether to keep it.
struct FlightCall {
  DataTree::Value entry;          // this and `operation` are views into the dump's tree
  std::string_view operation;     // "all_reduce", "send 0->1"
  int64_t collective_number = 0;  // the group's collective_seq_id
  int64_t transfer_number = 0;    // the group's p2p_seq_id
  FlightEntry::Kind kind{};
  FlightEntry::State state{};
  size_t place = 0;                   // its index among all entries of the dump
  std::span<const FlightCall> parts;  // of a batch of collectives: the entries that have its sizes
};

// What the dump says of a group apart from its entries.
struct FlightGroupStatus {
  std::optional<int64_t> last_enqueued;
  std::optional<int64_t> last_finished;
  bool lacks_finished_entries = false;  // the dump was asked to hold only what is unfinished
};

// Turns one group's entries, oldest first, into one call for each collective, send and receive, with its true state.
// PyTorch never updates the entries of a coalesced batch. It adds an entry that closes the batch, and updates only
// that. The result points into `entries`.
std::vector<FlightCall> resolve_calls(std::span<const FlightCall> entries, const FlightGroupStatus& status);

}  // namespace gpusleuth
