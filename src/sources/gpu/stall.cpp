#include "sources/gpu/stall.hpp"

#include <algorithm>

namespace gpusleuth {

std::optional<OpenRequest> oldest_of(std::span<const OpenRequest> requests) {
  std::optional<OpenRequest> oldest;
  for (const OpenRequest& request : requests) {
    if (!request.known_hung && (!oldest || request.call_started < oldest->call_started)) {
      oldest = request;
    }
  }
  return oldest;
}

void Answers::note_received(TimePoint sent, TimePoint received, std::span<const OpenRequest> still_open) {
  // The driver may go on answering while a GPU hangs. A request that was sent after a call began did not delay it.
  if (const auto oldest = oldest_of(still_open); oldest && sent <= oldest->call_started) {
    last_received = received;
  }
}

std::optional<Stall> find_stall(std::span<const OpenRequest> requests, Answers answers, TimePoint now) {
  const auto oldest = oldest_of(requests);
  if (!oldest || now < oldest->deadline) {
    return std::nullopt;
  }
  if (!oldest->has_begun) {
    return Stall{Stall::Kind::unclear, oldest->target};
  }
  const auto any_other = [&](auto&& holds) {
    return std::ranges::any_of(
        requests, [&](const OpenRequest& other) { return other.target != oldest->target && holds(other); });
  };
  // Locks are not fair: a later call can overtake one that waits, and then hang with the lock.
  if (answers.last_sent > oldest->call_started) {
    const bool overtaken = any_other([&](const OpenRequest& other) {
      return !other.known_hung && other.call_started > answers.last_sent &&
             now - other.call_started > (oldest->deadline - oldest->call_started) / 2;
    });
    return Stall{overtaken ? Stall::Kind::unclear : Stall::Kind::alone, oldest->target};
  }
  const bool overlapped = any_other([&](const OpenRequest& other) {
    return other.sent <= oldest->call_started || answers.last_received > oldest->call_started;
  });
  return Stall{overlapped ? Stall::Kind::unclear : Stall::Kind::blocking, oldest->target};
}

}  // namespace gpusleuth
