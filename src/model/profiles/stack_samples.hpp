#pragma once

// What `run` samples of a job's Python stacks, as a recording stores it. All numbers are whole, so that a live report
// and a later one cannot differ.

#include <compare>
#include <functional>
#include <map>
#include <variant>

#include "model/profiles/profile.hpp"

namespace gpusleuth {

// An index into StackTable::stacks.
using StackId = uint32_t;
inline constexpr StackId kNoStack = UINT32_MAX;

// Every stack that was seen, as a tree. A stack ends with the text of its innermost line, if that is known, and then
// with kCollectorName if the garbage collector ran.
struct StackTable {
  struct Stack {
    StackId caller = kNoStack;  // always an earlier one
    NameId name = 0;
  };

  static constexpr size_t kMostStacks = 250'000;
  static constexpr auto kCollectorName = "Python GC";

  std::vector<ProfileName> names;
  std::vector<Stack> stacks;
};

// What one sample saw: a stack, and whether the thread held Python's global lock.
struct SampleKey {
  StackId stack = 0;
  bool holds_gil = false;

  auto operator<=>(const SampleKey&) const = default;
};

using SampleCounts = std::map<SampleKey, uint32_t>;

// Identifies a process of the job.
struct RankId {
  unsigned pid = 0;
  std::optional<unsigned> number;  // the global rank

  auto operator<=>(const RankId&) const = default;
};

// One rank's main thread in one window, beside the counters of its GPUs for the same time.
struct RankSamples {
  RankId id;
  bool has_gpu = false;
  bool has_exact_counter = false;          // the busy share covers the whole window, and not just a moment of it
  bool has_blocking_launches = false;      // its environment sets CUDA_LAUNCH_BLOCKING or the like
  std::optional<uint32_t> busy_per_mille;  // thousandths of the window in which its GPUs were busy
  std::optional<uint32_t> pcie_megabytes;  // per second, in both directions
  uint32_t cpus = 0;                       // its part of those that the job may use; 0 if that is not known
  uint32_t workers = 0;                    // of its data loaders
  uint32_t worker_cpu_percent = 0;         // of one CPU, for all of them together
  SampleCounts samples;
  SampleCounts worker_samples;
};

// The samples of all ranks on a host over a second or a few.
struct StackWindow {
  int64_t start_ms = 0;  // Unix time
  int64_t end_ms = 0;
  uint64_t steps = 0;         // so far, as far as the job's output shows them
  bool is_disturbed = false;  // our own profiler slowed the job
  StackTable added;           // continues the table of the windows before it
  std::vector<RankSamples> ranks;
};

// A few seconds of one rank's GPU activity, with the stacks of the same seconds.
struct CapturedTimeline {
  struct Sample {
    Nanoseconds time = 0;  // Unix time; it never falls
    StackId stack = 0;     // in the table of the windows before it
  };

  RankId id;
  int64_t start_ms = 0;
  int64_t end_ms = 0;
  std::vector<Sample> samples;
  std::string trace;  // as the PyTorch profiler wrote it
};

// One row of a recording's stacks. A sink must copy what it wants to keep.
using StackRecord = std::variant<StackWindow, CapturedTimeline>;
using StackSink = std::function<void(const StackRecord&)>;

}  // namespace gpusleuth
