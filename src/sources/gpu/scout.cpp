#include "sources/gpu/scout.hpp"

namespace gpusleuth {

Scout::Scout(HelperLink link, const GpuPlan& plan, const GpuTable& table, unsigned known_count,
             std::optional<unsigned> slot)
    : link_(std::move(link)),
      hang_timeout_(plan.hang_timeout),
      known_count_(known_count),
      slot_(slot),
      needs_vital_signs_(slot && table.has_had_vital_signs(*slot)) {
  // Every group, because the one call that hangs may be in any of them.
  reading_ = {.lane = lane_of(slot.value_or(0)), .thorough = true};
  for (const GroupPlan& group : plan.groups) {
    if (table.reads(slot.value_or(0), group.group)) {
      reading_.groups.push_back(group.group);
    }
  }
  (void)send_message(socket(), Request{kDriverLane});
}

Scout::Finding Scout::step(TimePoint now) {
  const auto reply = receive_reply(socket());
  if (!reply) {
    if (reply.error().code == EAGAIN && now < next_step()) {
      return Finding::pending;
    }
    return Finding::no_change;
  }
  if (lane_ != kDriverLane) {
    const bool alive = !reply->fault && (reply->has_vital_signs() || !needs_vital_signs_);
    if (alive) {
      return Finding::recovered;
    }
    return Finding::no_change;
  }
  if (!reply->driver_error && reply->inventory.count != known_count_) {
    return Finding::inventory_changed;
  }
  if (reply->driver_error || !slot_) {
    return Finding::no_change;
  }
  lane_ = reading_.lane;
  sent_ = now;
  if (send_message(socket(), reading_)) {
    return Finding::pending;
  }
  return Finding::no_change;
}

TimePoint Scout::next_step() const {
  return link_.board.open_request(lane_, sent_, lane_ == kDriverLane ? kDriverStartTimeout : hang_timeout_).deadline;
}

}  // namespace gpusleuth
