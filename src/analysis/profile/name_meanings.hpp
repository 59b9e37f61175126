#pragma once

// What the names in a profile mean, by the tables beside this file.

#include <array>

#include "model/findings/finding.hpp"
#include "model/profiles/profile.hpp"

namespace gpusleuth::analysis {

// What a host thread is doing, by host_phases.inc. The phases from `profiler` on also hold for all that their frame
// calls.
enum class Phase : uint8_t { none, wait, allocator, gc, profiler, input, checkpoint, compile, network, debug };

constexpr bool covers_callees(Phase phase) { return phase >= Phase::profiler; }

// Returns the finding that explains time lost in a phase. Absent for `none`, a wait, and the profiler's own time.
std::optional<FindingId> finding_of(Phase phase);

// What a kernel does, by kernel_classes.inc.
enum class KernelClass : uint8_t {
  other,
  collective,
  fused_attention,
  matmul,
  plain_matmul,
  compiled,
  normalisation,
  softmax,
  elementwise,
  reduction,
  indexing,
  layout,
  optimiser
};
inline constexpr auto kKernelClassNames = std::to_array<std::string_view>(
    {"other", "collectives", "fused attention", "matrix products", "matrix products without tensor cores",
     "compiled kernels", "normalisation", "softmax", "elementwise", "reductions", "indexing", "layout changes",
     "optimiser"});

// What a frame or a line of a sampled stack shows, where it shows no phase. A trace has spans for all this.
enum class Activity : uint8_t {
  none,
  framework,   // it runs or launches a framework's operations
  loop,        // the same, and only a model that is at work does so
  wait,        // for a result from the GPU
  transfer,    // a copy, which first waits for the GPU
  host,        // work that launches nothing
  blocked,     // it waits for another thread or process
  queue,       // it waits for the next item of a queue or an iterator
  save,        // it writes an object to a file
  wrapper,     // of a library, and shows nothing
  serving,     // all that it calls may be waiting for requests
  collective,  // this and the next hold for all that they call
  import,
};

// Looks a frame or a source line up in activities.inc.
Activity activity_of(const ProfileName& name);

struct NameMeaning {
  Phase phase = Phase::none;
  KernelClass kernel_class = KernelClass::other;
  bool is_users_frame = false;
};

// Looks a name up in the other tables. This runs many regular expressions, so callers keep the result.
NameMeaning meaning_of(const ProfileName& name);

// Reads "train.py(8): step". Absent for any other form, such as a built-in function's.
std::optional<CodeLocation> parse_frame(std::string_view text);

}  // namespace gpusleuth::analysis
