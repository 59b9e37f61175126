#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "base/clock.hpp"

namespace gpusleuth {

// A request that the helper has not answered.
struct OpenRequest {
  unsigned target = 0;
  TimePoint sent;
  TimePoint call_started;   // of the call in flight; no earlier than `sent`
  TimePoint deadline;       // when that call counts as hung
  bool has_begun = true;    // a thread of the helper has begun it
  bool known_hung = false;  // it has been blamed already
};

// An overdue call, and how sure we are that its own target is at fault.
struct Stall {
  enum class Kind : uint8_t {
    alone,     // other GPUs have answered since: this one hangs, and the helper is still of use
    blocking,  // nothing has answered since, and this call was the first to stop: it may hold a lock
    unclear,   // calls overlapped, so the one that waits longest may be a victim; or the helper itself froze
  };
  Kind kind;
  unsigned target;
};

// The helper's latest answers.
struct Answers {
  TimePoint last_sent;      // when the latest request that a GPU has answered was sent
  TimePoint last_received;  // when the latest reply came that the oldest open call may have waited for

  // Records a reply. `still_open` are the other requests at that moment.
  void note_received(TimePoint sent, TimePoint received, std::span<const OpenRequest> still_open);
};

// The call that has been in flight longest, of those not yet known to hang. Only that one is ever judged.
std::optional<OpenRequest> oldest_of(std::span<const OpenRequest> requests);

// Says who is to blame once a call is overdue, and returns nothing before that. It is cautious, because blaming a
// healthy GPU that only waits for another's lock would get it drained.
std::optional<Stall> find_stall(std::span<const OpenRequest> requests, Answers answers, TimePoint now);

}  // namespace gpusleuth
