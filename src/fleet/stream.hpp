#pragma once

// The analysis of a stream of frames, as functions from bytes to bytes. Flink calls them through JNI and keeps the
// states. They hold no state of their own, and are safe from any thread.

#include <span>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace gpusleuth::fleet {

// Frames are judged period by period. Periods are counted from the epoch, and each leaves out its end.
inline constexpr int64_t kPeriodMs = 30000;

struct FrameHead {
  std::string host;  // UTF-8
  int64_t time_ms = 0;
};

// Reads all of a frame, so that one that passes cannot fail later.
Result<FrameHead> check_frame(std::string_view frame);

struct Keyed {
  std::string key;  // UTF-8
  std::string value;
};

struct Step {
  std::string state;           // empty where the key can be forgotten
  std::vector<Keyed> records;  // for the topic of findings
  std::vector<Keyed> shares;   // by job, for advance_job() in the same period
  int64_t wake_ms = 0;         // unless input comes first, call again with none and this as the end; 0 for never
  bool late = false;           // the state is past that period, so the input was not taken
};

// `state` is that of the key's last step, or empty. The input is all that the key has in the period that ends at
// `end_ms`, in any order; what stands twice counts once. The records do not depend on whether a wake-up is made, or
// is overtaken by the next input. They fail only for a state that is damaged, or is of a later release.
Result<Step> advance_host(std::string_view host, std::string_view state, std::span<const std::string_view> frames,
                          int64_t end_ms);
Result<Step> advance_job(std::string_view job, std::string_view state, std::span<const std::string_view> shares,
                         int64_t end_ms);

}  // namespace gpusleuth::fleet
