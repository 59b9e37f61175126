#pragma once

// The JSON that the PyTorch profiler exports, from CUDA, ROCm or the CPU alone.

#include <memory>

#include "formats/traces/profile_builder.hpp"

namespace gpusleuth {

// Also true for other programs' traces in Chrome's format, which TorchTraceReader then refuses.
bool starts_like_torch_trace(std::string_view start);

// Reads a trace piece by piece, and keeps none of its text. After damage it goes on with the next event.
class TorchTraceReader {
 public:
  // `source` is what reports call the trace.
  explicit TorchTraceReader(std::string source);
  ~TorchTraceReader();

  // The text is UTF-8 or UTF-16. A piece may end anywhere, but the first needs three bytes.
  // Returns false once a limit is passed, when more pieces are of no use.
  bool feed(std::string_view piece);

  // Fails if no event of the PyTorch profiler was read, or if the trace is of an accelerator that is not a GPU.
  Result<ParsedProfile> finish() &&;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpusleuth
