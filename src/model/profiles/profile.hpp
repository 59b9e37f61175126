#pragma once

// Intervals of GPU activity beside intervals of host stacks, on one clock. Every kind of trace becomes this.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace gpusleuth {

// A time on the profile's own clock, which may start anywhere. No time is negative.
using Nanoseconds = int64_t;

// An index into Profile::names.
using NameId = uint32_t;

// The name of something that ran. Each is stored once, and events refer to it by NameId.
struct ProfileName {
  enum class Kind : uint8_t {
    python,      // a frame as "train.py(8): step", or a built-in function
    operation,   // a framework's, such as aten::mm
    annotation,  // a range that the program has named
    gpu_call,    // of CUDA or HIP
    gpu_work,    // a kernel, a memset or a copy
    statement,   // the source line at which a sampled stack ends
  };

  Kind kind{};
  std::string text;
};

// One kernel, memset or copy on a GPU.
struct GpuActivity {
  enum class Kind : uint8_t {
    kernel,
    memset,
    pageable_copy,  // to or from the host's pageable memory
    host_copy,      // to or from memory of the host that is pinned, or not known to be pageable
    device_copy,    // within a GPU, or between two
  };

  Nanoseconds start = 0;
  Nanoseconds end = 0;
  NameId name = 0;
  uint32_t process = 0;      // as in HostThread
  uint32_t correlation = 0;  // of the call in that process that started it; 0 if it is not known
  uint16_t blocks = 0;       // in a kernel's grid, capped at the type's maximum; 0 if it is not known
  Kind kind{};
  uint8_t block_threads = 0;  // in each of those blocks, capped likewise; 0 if it is not known
};

// All that one GPU did.
struct GpuTimeline {
  unsigned index = 0;
  std::string model;                    // empty if it is not known
  unsigned multiprocessors = 0;         // 0 if it is not known
  unsigned compute_major = 0;           // of the compute capability; 0 if it is not known
  std::vector<GpuActivity> activities;  // sorted by start; never empty
};

// A stretch of time in which a frame, an operation or a call was on a thread's stack.
struct HostSpan {
  Nanoseconds start = 0;
  Nanoseconds end = 0;
  NameId name = 0;
  uint32_t correlation = 0;  // links a GPU call to the activity that it started; else 0
};

// All that one thread of the host did.
struct HostThread {
  uint32_t process = 0;         // tells apart the processes of one profile
  std::vector<HostSpan> spans;  // by their start, the outer before the inner; never empty
  bool is_sampled = false;      // it is the main thread, and its spans are made of sampled stacks
};

struct SampledJob;

// One rank's trace, one of several processes on a host, or the sampled stacks of a host's ranks.
struct Profile {
  std::string source;            // its name in reports, such as the file's path
  std::optional<unsigned> rank;  // the global rank, where it is known
  bool is_partial = false;       // some events could not be read
  bool has_exact_lines = false;  // else a frame's line may be the first of its function
  std::vector<ProfileName> names;
  std::vector<GpuTimeline> gpus;
  std::vector<HostThread> threads;
  std::shared_ptr<const SampledJob> sampled;  // if it is set, there are no GPUs and no threads
  std::string job;                            // tells apart the jobs of several recordings; else empty
};

}  // namespace gpusleuth
