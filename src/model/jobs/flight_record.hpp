#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/jobs/code_location.hpp"

namespace gpusleuth {

// A rank's number is less than this.
inline constexpr unsigned kMostJobRanks = 1U << 20U;

// Ranks in a given order, kept as evenly spaced runs, because every rank's dump lists all ranks of the job.
class RankList {
 public:
  RankList() = default;
  explicit RankList(std::span<const unsigned> ranks);

  // The ranks in their original order.
  [[nodiscard]] std::vector<unsigned> expand() const;
  [[nodiscard]] bool empty() const { return runs_.empty(); }

  std::strong_ordering operator<=>(const RankList&) const = default;

 private:
  struct Run {
    int64_t first = 0;
    int64_t step = 0;
    int64_t count = 1;

    std::strong_ordering operator<=>(const Run&) const = default;
  };

  std::vector<Run> runs_;
};

// A process group, as one rank knows it.
struct FlightGroup {
  std::string name;              // the same on all its ranks; empty in the oldest dumps, except for the default group
  std::string description;       // "default_pg", "TENSOR_MODEL_PARALLEL_GROUP"; may be empty
  std::string backend;           // "nccl", "gloo", "xccl"
  RankList ranks;                // global ranks, in the group's order; empty where the dump does not tell, as with gloo
  int64_t local_id = 0;          // its number within this process
  int64_t last_launched = 0;     // the number of the last collective that this rank called in it
  bool has_own_numbers = false;  // its collectives' numbers cannot be compared with other ranks'

  [[nodiscard]] bool is_default() const { return name == "0" || description == "default_pg"; }

  // "group default_pg", "group 37 (TENSOR_MODEL_PARALLEL_GROUP)".
  [[nodiscard]] std::string to_text() const;
};

// One call of a collective, a send or a receive.
struct FlightEntry {
  enum class Kind : uint8_t { collective, send, receive };
  // `started` is known only where the job times its collectives. gloo calls a failed operation finished.
  enum class State : uint8_t { queued, started, timed_out, finished };

  size_t group = 0;    // an index into FlightRecord::groups
  int64_t number = 0;  // within the group. Sends and receives are counted apart, and those of one batch share a number.
  Kind kind{};
  State state{};
  std::optional<unsigned> peer;                  // the global rank at the other end of a send or a receive
  std::string operation;                         // "all_reduce", "send"
  std::string sizes;                             // of its inputs: "[4096, 5120]"
  std::string dtype;                             // of its first input: "BFloat16"
  uint64_t elements = 0;                         // in all its inputs
  std::shared_ptr<const CodeLocation> location;  // the call in the user's own code; null if the dump has none

  [[nodiscard]] bool is_finished() const { return state == State::finished; }
};

// What one rank's dump of PyTorch's flight recorder holds.
struct FlightRecord {
  std::string source;               // its file
  std::optional<unsigned> rank;     // global; absent if neither the content nor the file's name tells
  unsigned world_size = 0;          // the job has at least this many ranks
  std::vector<FlightGroup> groups;  // those that have entries

  // Oldest first. Of each group, only the last finished ones and the first unfinished ones are kept.
  std::vector<FlightEntry> entries;

  // By a group's local id, the number of its last finished operation, which may be a send's or a receive's.
  std::map<int64_t, int64_t> last_finished;

  std::optional<double> last_call_time;  // Unix seconds
  double timeout = 0;                    // the longest of its entries, in seconds; 0 if it is not known
  bool was_running = false;              // an operation had finished just before the dump was written
};

}  // namespace gpusleuth
