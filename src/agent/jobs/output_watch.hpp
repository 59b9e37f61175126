#pragma once

#include <map>
#include <memory>

#include "launch/launcher.hpp"
#include "model/facts/facts.hpp"

namespace gpusleuth {

namespace paste {
class Reader;
}

// Parses a running job's output as doctor would parse its log, in bounded memory. Use it from one thread.
class OutputWatch {
 public:
  OutputWatch();
  ~OutputWatch();

  void add(const OutputPiece& piece);

  // Whether the job has printed since the last call. The lines of `run` itself, on this node or another, do not count.
  bool has_printed() { return std::exchange(has_printed_, false); }

  // Grows when the job prints lines that look like training steps. It is a sign of progress, and not an exact count.
  [[nodiscard]] size_t step_lines() const { return step_lines_; }

  // Whether some output was skipped, because the job wrote too fast or the parser gave up.
  [[nodiscard]] bool has_skipped_output() const { return has_gap_; }

  // Returns what the output says about the job itself, without any node facts that it quotes. Call it once.
  Facts finish();

 private:
  std::map<std::string, std::unique_ptr<paste::Reader>, std::less<>> readers_;  // by stream; null after a failure
  bool has_printed_ = false;
  bool has_gap_ = false;
  size_t step_lines_ = 0;
};

}  // namespace gpusleuth
