#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/facts/evidence.hpp"
#include "model/jobs/code_location.hpp"

namespace gpusleuth {

// Where some ranks of one host stood, all at the same place, while their job made no progress.
struct StackReport {
  enum class State : uint8_t {
    in_collective,  // `collective` names it
    waiting,        // for its GPU, or for a collective that it started earlier
    asleep,
    busy,  // it uses a CPU, and its stack does not change
    on_disk,
    stopped,  // by a signal
    ended,
    went_on,  // withdraws the earlier reports on these ranks
  };

  double time = 0;  // Unix seconds
  std::string host;
  std::vector<unsigned> ranks;  // global, in rising order; empty if the job does not number its processes
  std::vector<unsigned> pids;   // only where `ranks` is empty
  unsigned world_size = 0;      // the ranks of the whole job, on all hosts; 0 if that is not known
  State state{};
  std::string collective;
  double seconds = 0;                // without progress
  std::vector<CodeLocation> frames;  // a selection, the innermost first; empty if the stack could not be read
  std::string source_line;           // the text of the innermost frame's line, if that is the user's and was readable
  Evidence from;

  [[nodiscard]] bool waits() const { return state == State::in_collective || state == State::waiting; }
  [[nodiscard]] size_t size() const { return ranks.size() + pids.size(); }
  [[nodiscard]] bool is_at_same_place(const StackReport& other) const {
    return state == other.state && collective == other.collective && frames == other.frames;
  }
};

}  // namespace gpusleuth
