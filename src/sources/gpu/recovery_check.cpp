#include "sources/gpu/recovery_check.hpp"

namespace gpusleuth {

RecoveryCheck::RecoveryCheck(HelperLink link, const GpuPlan& plan, const GpuTable& table, unsigned known_count,
                             std::optional<unsigned> slot)
    : link_(std::move(link)),
      hang_timeout_(plan.hang_timeout),
      known_count_(known_count),
      slot_(slot),
      needs_vital_signs_(slot && table.has_had_vital_signs(*slot)) {
  // Every group, because the one call that hangs may be in any of them.
  reading_ = {.target = target_of(slot.value_or(0)), .thorough = true};
  for (const GroupPlan& group : plan.groups) {
    if (table.reads(slot.value_or(0), group.group)) {
      reading_.groups.push_back(group.group);
    }
  }
  (void)send_message(socket(), Request{kDriverTarget});
}

RecoveryCheck::Outcome RecoveryCheck::step(TimePoint now) {
  const auto reply = receive_reply(socket());
  if (!reply) {
    if (reply.error().code == EAGAIN && now < next_step()) {
      return Outcome::pending;
    }
    return Outcome::no_change;
  }
  if (target_ != kDriverTarget) {
    const bool alive = !reply->fault && (reply->has_sensor_readings() || !needs_vital_signs_);
    if (alive) {
      return Outcome::recovered;
    }
    return Outcome::no_change;
  }
  if (!reply->driver_error && reply->inventory.count != known_count_) {
    return Outcome::inventory_changed;
  }
  if (reply->driver_error || !slot_) {
    return Outcome::no_change;
  }
  target_ = reading_.target;
  sent_ = now;
  if (send_message(socket(), reading_)) {
    return Outcome::pending;
  }
  return Outcome::no_change;
}

TimePoint RecoveryCheck::next_step() const {
  const Duration timeout = target_ == kDriverTarget ? kDriverStartTimeout : hang_timeout_;
  return link_.progress.open_request(target_, sent_, timeout).deadline;
}

}  // namespace gpusleuth
