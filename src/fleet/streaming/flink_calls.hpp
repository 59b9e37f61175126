#pragma once

// The analysis of a stream of frames, as functions from bytes to bytes. Flink calls them through JNI and keeps the
// states. They hold no state of their own, and are safe from any thread.

#include <span>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace gpusleuth::fleet {

// Frames are judged period by period. Periods are counted from the Unix epoch, and include their start but not their
// end.
inline constexpr int64_t kPeriodMs = 30000;

struct FrameHead {
  std::string host;  // UTF-8
  int64_t time_ms = 0;
};

// Decodes a whole frame and returns its host and time. A frame that passes here cannot fail to decode later.
Result<FrameHead> check_frame(std::string_view frame);

struct Keyed {
  std::string key;  // UTF-8
  std::string value;
};

// What one period has produced for one host or job.
struct StepResult {
  std::string state;           // empty where the key can be forgotten
  std::vector<Keyed> records;  // for the topic of findings
  std::vector<Keyed> parts;    // by job, for advance_job() in the same period
  int64_t wake_ms = 0;         // unless input comes first, call again with none and this as the end; 0 for never
  bool late = false;           // the state is past that period, so the input was not taken
};

// These two run one period for one key. `state` is that of the key's last result, or empty. The input is everything
// that the key has in the period that ends at `end_ms`, in any order; duplicates count once. The records are the same
// whether a wake-up call is made or the next input comes first. They fail only if a state is damaged, or was written by
// a later release.
Result<StepResult> advance_host(std::string_view host, std::string_view state, std::span<const std::string_view> frames,
                                int64_t end_ms);
Result<StepResult> advance_job(std::string_view job, std::string_view state, std::span<const std::string_view> parts,
                               int64_t end_ms);

}  // namespace gpusleuth::fleet
