#include "sources/gpu/supervisor.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace gpusleuth {
namespace {

// Helpers stuck inside the kernel cannot be killed, and must not pile up.
constexpr size_t kMostUnkillable = 4;
// How long GPUs may be silent before the driver counts as down. Without persistence mode it takes seconds to start.
constexpr Duration kSlowestStart = 30s;
constexpr Duration kSlowestStartAfterHang = 15s;
// How long a call that has hung or crashed is avoided.
constexpr Duration kRestrictionTime = 5min;
// On a machine without GPUs, a helper looks again this often even if no device has appeared.
constexpr Duration kLongestTimeWithoutLooking = 5min;
constexpr const char* kNoAnswer = "the driver does not answer";

// Tries again soon after a fresh failure, and seldom after a lasting one.
Duration backoff(Duration failing_for, Duration shortest, Duration longest) {
  return std::clamp(failing_for / 4, shortest, longest);
}

}  // namespace

Supervisor::Supervisor(GpuPlan plan)
    : plan_(std::move(plan)), table_(plan_.vendor), status_{std::string(name_of(plan_.vendor))} {
  for (const GroupPlan& group : plan_.groups) {
    schedules_.emplace_back(status_.name, std::string(name_of(group.group)), group.periods.at_least(plan_.tick),
                            group.group == Group::core);
  }
}

void Supervisor::begin_round(TimePoint tick) {
  if (session_) {
    session_->begin_round(tick);
  }
}

void Supervisor::note_events(std::span<const Event> events) {
  for (const Event& event : events) {
    // The session has seen those of its own helper already.
    if (session_ && event.origin == EventOrigin::kernel_log) {
      session_->read_errors_soon(event);
    }
  }
}

void Supervisor::set_released(bool released) {
  if (std::exchange(released_, released) == released) {
    return;
  }
  end_session();
  end_recovery_check();
  table_.end_all_quarantines();
  table_.expire(TimePoint::max(), {}, Clock::now());
  status_ = {status_.name, released ? SourceState::released : SourceState::starting};
  next_start_ = {};
  clear_failure();
}

TimePoint Supervisor::step(TimePoint now) {
  if (session_) {
    step_session(*session_, now);
  }
  step_recovery_check(now);
  if (!session_ && !released_ && now >= next_start_) {
    start_session(now);
  }

  GpuFault if_silent;
  if (now >= driver_down_at_) {
    if_silent = {GpuState::driver_down, kNoAnswer};
  }
  table_.expire(now - longest_silence(), if_silent, now);
  table_.retry_stopped_groups(now - kRestrictionTime);
  return next_step(now);
}

TimePoint Supervisor::next_step(TimePoint now) {
  TimePoint next = TimePoint::max();
  if (killed_children_.count_unreaped() > 0) {
    next = now + 100ms;
  }
  if (released_) {
    return next;
  }
  if (session_) {
    next = std::min(next, session_->next_step());
  } else {
    next = std::min(next, next_start_);
  }
  if (recovery_check_) {
    return std::min(next, recovery_check_->next_step());
  }
  return std::min(next, next_recovery_check_time());
}

Duration Supervisor::longest_silence() const { return schedules_.front().period.load() + (2 * plan_.hang_timeout); }

// Starting a helper costs as much CPU time as several ticks, so a machine without GPUs seldom starts one.
bool Supervisor::is_known_to_have_no_gpu(TimePoint now) {
  if (!table_.empty()) {
    return false;
  }
  std::string devices = plan_.list_devices();
  if (devices.empty() && plan_.needs_listed_device) {
    status_.detail = "there is no such device";
    return true;
  }
  if (status_.state == SourceState::absent && devices == listed_devices_ &&
      now - listed_at_ < kLongestTimeWithoutLooking) {
    return true;
  }
  listed_devices_ = std::move(devices);
  listed_at_ = now;
  return false;
}

void Supervisor::start_session(TimePoint now) {
  if (is_known_to_have_no_gpu(now)) {
    fail_driver({status_.detail, source_errors::kAbsent}, now);
    return;
  }
  if (killed_children_.count_unreaped() >= kMostUnkillable) {
    fail_driver({"earlier calls are stuck in the driver, and cannot be killed", source_errors::kNoAnswer}, now);
    return;
  }
  auto link = HelperLink::start(plan_.helper);
  if (!link) {
    // This is no fault of the GPUs, so their state only lapses to unknown.
    status_.set_down(link.error().message, source_errors::kNoAccess);
    next_start_ = now + 1s;
    return;
  }
  session_.emplace(std::move(*link), plan_, schedules_, table_, restrictions_);
  driver_down_at_ = std::min(driver_down_at_, now + kSlowestStart);
}

void Supervisor::step_session(Session& session, TimePoint now) {
  if (const auto ending = session.step(now, events_)) {
    handle(*ending, now);
    return;
  }
  if (!session.inventory()) {
    if (now >= driver_down_at_ && status_.state != SourceState::down && now - session.started() > plan_.hang_timeout) {
      status_.set_down(kNoAnswer, source_errors::kNoAnswer);
    }
    return;
  }
  status_ = {status_.name, SourceState::up, table_.describe_unread(), session.round_seconds(),
             !session.all_have_answered()};
  if (now < restrictions_.no_events_until) {
    status_.detail =
        "asking the driver for events hangs or crashes, so Xids are read only from the kernel log. " + status_.detail;
  }
  if (session.all_have_answered()) {
    clear_failure();
  }
  driver_request_failed_ = driver_request_failed_ && !session.has_polled_driver();
}

void Supervisor::handle(const Session::Ending& ending, TimePoint now) {
  using EndCause = Session::Ending::Cause;
  const bool had_started = session_ && session_->inventory();
  end_session();
  if (ending.cause == EndCause::inventory_changed) {
    return;
  }
  if (ending.cause == EndCause::driver_error) {
    // A driver that was reloaded under the helper only needs a new one.
    if (!had_started) {
      fail_driver(ending.error, now);
    }
    return;
  }
  const bool hung = ending.cause == EndCause::stall;
  Error error{"the helper process died"};
  if (hung) {
    error = {ending.error.message, source_errors::kNoAnswer};
    ++restarts_after_hang_;
    // If it was a call about the driver itself that hung, the next missed answer confirms that the driver is down.
    const Duration grace = ending.target == kDriverTarget ? longest_silence() : kSlowestStartAfterHang;
    driver_down_at_ = std::min(driver_down_at_, now + grace);
  } else {
    ++restarts_after_crash_;
  }
  if (ending.overlapping) {
    restrictions_.one_at_a_time_until = now + kRestrictionTime;
  }
  // If a request to the driver fails twice in a row, the cause is probably its wait for events. We can do without that,
  // since the kernel log reports Xids too.
  if (had_started && ending.target == kDriverTarget && std::exchange(driver_request_failed_, true)) {
    restrictions_.no_events_until = now + kRestrictionTime;
  }
  if (!had_started && failing_since_) {
    fail_driver({error.message + " while the driver was starting", error.code}, now);
    return;
  }
  log::warning("{}: {}; starting a new helper", status_.name, error.message);
  failing_since_ = failing_since_.value_or(now);
  next_start_ = now;
  if (!hung) {
    next_start_ += backoff(now - *failing_since_, 0s, 15s);
  }
}

void Supervisor::end_session() {
  if (session_) {
    killed_children_.kill_and_keep(std::move(session_->process()));
    session_.reset();
  }
  for (ReadSchedule& schedule : schedules_) {
    schedule.cost_seconds = 0;
    schedule.real_interval_seconds = 0;
  }
}

void Supervisor::clear_failure() {
  failing_since_.reset();
  driver_down_at_ = TimePoint::max();
}

void Supervisor::fail_driver(const Error& error, TimePoint now) {
  status_.set_down(error.message, error.code);
  if (error.code == source_errors::kAbsent && table_.empty()) {
    status_.state = SourceState::absent;
  }
  table_.expire(TimePoint::max(), {GpuState::driver_down, error.message}, now);
  driver_down_at_ = TimePoint::max();
  failing_since_ = failing_since_.value_or(now);
  next_start_ = now + backoff(now - *failing_since_, 500ms, 15s);
}

TimePoint Supervisor::next_recovery_check_time() const {
  if (!session_ || !session_->all_have_answered() || plan_.thorough) {
    return TimePoint::max();
  }
  const auto down_gpus = table_.down_gpus();
  if (!down_gpus) {
    return TimePoint::max();
  }
  // When one GPU has come back, the others probably have too.
  const TimePoint last_change = std::max(down_gpus->newest, last_recovery_);
  const TimePoint from = std::max(last_check_ended_, last_change);
  return from + backoff(from - last_change, 1s, 60s);
}

void Supervisor::step_recovery_check(TimePoint now) {
  if (!recovery_check_) {
    if (session_ && now >= next_recovery_check_time()) {
      start_recovery_check(session_->inventory().value_or(Inventory()).count, now);
    }
    return;
  }
  const RecoveryCheck::Outcome outcome = recovery_check_->step(now);
  if (outcome == RecoveryCheck::Outcome::pending) {
    return;
  }
  if (const auto slot = recovery_check_->slot(); slot && outcome == RecoveryCheck::Outcome::recovered) {
    // The main helper may have found that out by itself in the meantime.
    const auto down_gpus = table_.down_gpus();
    if (down_gpus && std::ranges::count(down_gpus->slots, *slot) > 0) {
      table_.end_quarantine(*slot);
      last_recovery_ = now;
      end_session();
    }
  } else if (outcome == RecoveryCheck::Outcome::inventory_changed) {
    end_session();
  }
  end_recovery_check();
}

void Supervisor::start_recovery_check(unsigned known_count, TimePoint now) {
  last_check_ended_ = now;
  // While an earlier helper is stuck in the kernel, another would only get stuck too.
  if (killed_children_.count_unreaped() > 0) {
    return;
  }
  const std::vector<unsigned> slots = table_.down_gpus().value_or(GpuTable::DownGpus()).slots;
  std::optional<unsigned> slot;
  if (!slots.empty()) {
    slot = slots[checks_started_++ % slots.size()];
  }
  if (auto link = HelperLink::start(plan_.helper)) {
    recovery_check_.emplace(std::move(*link), plan_, table_, known_count, slot);
  }
}

void Supervisor::end_recovery_check() {
  if (recovery_check_) {
    killed_children_.kill_and_keep(std::move(recovery_check_->process()));
    recovery_check_.reset();
    last_check_ended_ = Clock::now();
  }
}

std::array<int, 2> Supervisor::sockets() const {
  std::array<int, 2> sockets{-1, -1};
  if (session_) {
    sockets[0] = session_->socket();
  }
  if (recovery_check_) {
    sockets[1] = recovery_check_->socket();
  }
  return sockets;
}

bool Supervisor::settled() const {
  if (session_) {
    return session_->settled();
  }
  return status_.state != SourceState::starting && status_.state != SourceState::up;
}

bool Supervisor::consume_state_change() {
  // In the middle of a round there is more to come.
  if (session_ && session_->inventory() && session_->dispatching()) {
    return false;
  }
  const std::tuple present(table_.revision(), status_.state, released_ && !holds_devices());
  return std::exchange(reported_, present) != present;
}

void Supervisor::contribute(Frame& frame, TimePoint now) {
  GpuTable::Lifetimes lifetimes{};
  for (size_t at = 0; at < schedules_.size(); ++at) {
    // Room for a group to wait its turn on a slow GPU, and for the budget to have just shortened its period.
    const Duration period = std::max(schedules_[at].period.load(), from_seconds(schedules_[at].real_interval_seconds));
    lifetimes.at(static_cast<size_t>(plan_.groups[at].group)) =
        (2 * period) + std::max<Duration>(10s, longest_silence());
  }
  std::ranges::move(table_.gpus(now, lifetimes), std::back_inserter(frame.gpus));
  std::ranges::move(std::exchange(events_, {}), std::back_inserter(frame.events));
  frame.sources.push_back(status_);
  if (status_.state != SourceState::absent) {
    add(frame.samples, Metric::helper_restarts, restarts_after_hang_, status_.name, "hang");
    add(frame.samples, Metric::helper_restarts, restarts_after_crash_, status_.name, "crash");
  }
}

void Supervisor::add_overhead(double cpu_seconds) {
  if (session_) {
    session_->add_overhead(cpu_seconds);
  }
}

double Supervisor::child_cpu_seconds() {
  double seconds = killed_children_.cpu_seconds();
  if (session_) {
    seconds += session_->process().cpu_seconds();
  }
  if (recovery_check_) {
    seconds += recovery_check_->process().cpu_seconds();
  }
  return seconds;
}

}  // namespace gpusleuth
