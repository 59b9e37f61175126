#pragma once

#include <map>
#include <memory>

#include "launch/launcher.hpp"
#include "model/facts/facts.hpp"

namespace gpusleuth {

namespace paste {
class Reader;
}

// Reads a running job's output as doctor would read its log, in bounded memory.
class OutputWatch {
 public:
  OutputWatch();
  ~OutputWatch();

  void add(const OutputPiece& piece);

  // Whether the job has printed since the last call. The lines of `run` itself, on this node or another, do not count.
  bool has_printed() { return std::exchange(has_printed_, false); }

  // Grows when the job prints lines that look like a training's steps. It does not count all of them.
  [[nodiscard]] size_t step_lines() const { return step_lines_; }

  [[nodiscard]] bool has_passed_over_output() const { return has_gap_; }

  // What the output says of the job itself, and nothing that it quotes of a node. Call it once.
  Facts finish();

 private:
  std::map<std::string, std::unique_ptr<paste::Reader>, std::less<>> readers_;  // by stream; null after a failure
  bool has_printed_ = false;
  bool has_gap_ = false;
  size_t step_lines_ = 0;
};

}  // namespace gpusleuth
