#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "base/clock.hpp"

namespace gpusleuth {

// A request that the helper has not answered.
struct OpenRequest {
  unsigned lane = 0;
  TimePoint sent;
  TimePoint call_started;  // of the call in flight; no earlier than `sent`
  TimePoint deadline;
  bool taken_up = true;  // by a thread of the helper
  bool known_hung = false;
};

struct Stall {
  enum class Kind : uint8_t {
    alone,     // other GPUs have answered since: this one hangs, and the helper is still of use
    blocking,  // nothing has answered since, and this call was the first to stop: it may hold a lock
    unclear,   // calls overlapped, so the one that waits longest may be a victim; or the helper itself froze
  };
  Kind kind;
  unsigned lane;
};

// The helper's latest answers.
struct Answers {
  TimePoint last_sent;      // of the requests that a GPU answered
  TimePoint last_received;  // on any lane, of the requests that the oldest call may have waited for

  void note_received(TimePoint sent, TimePoint received, std::span<const OpenRequest> still_open);
};

// The call that has been in flight longest, of those not yet known to hang. Only that one is ever judged.
std::optional<OpenRequest> oldest_of(std::span<const OpenRequest> requests);

// Says who is to blame once a call is overdue. Blaming a healthy GPU that only waits behind another's lock
// would get it drained.
std::optional<Stall> find_stall(std::span<const OpenRequest> requests, Answers answers, TimePoint now);

}  // namespace gpusleuth
