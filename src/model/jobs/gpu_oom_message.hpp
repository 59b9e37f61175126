#pragma once

// Reads the figures in the message of a job that ran out of GPU memory.
//
// This is not a part of the log's parser, because a message is complete only after its wrapped lines have been joined,
// and because a log can repeat it thousands of times while only the first cause needs its figures.

#include <optional>
#include <string_view>

namespace gpusleuth {

// What the allocator said about the GPU's memory, in GiB. A figure that the message does not give is absent.
struct GpuOomMessage {
  std::optional<double> wanted;     // by the allocation that failed
  std::optional<double> total;      // of the GPU
  std::optional<double> free;       // on the GPU
  std::optional<double> own;        // all that this process holds
  std::optional<double> allocated;  // in tensors
  std::optional<double> cached;     // reserved by PyTorch, but in no tensor
  bool is_hip = false;              // it is from PyTorch for ROCm
};

// Whether it is PyTorch's full message, which gives more than the size that was wanted.
bool gives_gpu_capacity(std::string_view message);

// Knows both the old and the new wording of PyTorch, and reads the wanted size from XLA's messages too.
GpuOomMessage parse_gpu_oom_message(std::string_view message);

}  // namespace gpusleuth
