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
constexpr Duration kCaution = 5min;
constexpr const char* kNoAnswer = "the driver does not answer";

// Tries again soon after a fresh failure, and seldom after a lasting one.
Duration backoff(Duration failing_for, Duration shortest, Duration longest) {
  return std::clamp(failing_for / 4, shortest, longest);
}

}  // namespace

Supervisor::Supervisor(GpuPlan plan)
    : plan_(std::move(plan)), table_(plan_.vendor), status_{std::string(name_of(plan_.vendor))} {
  for (const GroupPlan& group : plan_.groups) {
    paces_.emplace_back(status_.name, std::string(name_of(group.group)), group.periods.at_least(plan_.tick),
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
      session_->look_for_faults_after(event);
    }
  }
}

void Supervisor::set_released(bool released) {
  if (std::exchange(released_, released) == released) {
    return;
  }
  end_session();
  end_scout();
  table_.pardon_all();
  table_.expire(TimePoint::max(), {}, Clock::now());
  status_ = {status_.name, released ? SourceState::released : SourceState::starting};
  next_start_ = {};
  end_trouble();
}

TimePoint Supervisor::step(TimePoint now) {
  if (session_) {
    step_session(*session_, now);
  }
  step_scout(now);
  if (!session_ && !released_ && now >= next_start_) {
    start_session(now);
  }

  const GpuFault silent = now >= driver_down_at_ ? GpuFault{GpuState::driver_down, kNoAnswer} : GpuFault{};
  table_.expire(now - longest_silence(), silent, now);
  table_.retry_stopped_groups(now - kCaution);

  TimePoint next = graveyard_.lingering() > 0 ? now + 100ms : TimePoint::max();
  if (!released_) {
    next = std::min(next, session_ ? session_->next_step() : next_start_);
    next = std::min(next, scout_ ? scout_->next_step() : next_scout_time());
  }
  return next;
}

Duration Supervisor::longest_silence() const { return paces_.front().period.load() + (2 * plan_.hang_timeout); }

void Supervisor::start_session(TimePoint now) {
  if (table_.empty() && !plan_.worth_a_helper()) {
    fail_driver({"there is no such device", source_errors::kAbsent}, now);
    return;
  }
  if (graveyard_.lingering() >= kMostUnkillable) {
    fail_driver({"earlier calls are stuck in the driver, and cannot be killed", source_errors::kNoAnswer}, now);
    return;
  }
  auto link = HelperLink::start(plan_.helper);
  if (!link) {
    // This is no fault of the GPUs, so their state only lapses to unknown.
    status_.set_down(link.error().message, source_errors::kCannotLook);
    next_start_ = now + 1s;
    return;
  }
  session_.emplace(std::move(*link), plan_, paces_, table_, cautions_);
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
  status_ = {status_.name, SourceState::up, table_.blind_spots(), session.round_seconds(),
             !session.has_heard_from_all()};
  if (now < cautions_.no_events_until) {
    status_.detail = "the wait for events hangs or crashes, so Xids come from the kernel log alone. " + status_.detail;
  }
  if (session.has_heard_from_all()) {
    end_trouble();
  }
  driver_lane_failed_ = driver_lane_failed_ && !session.has_polled_driver();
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
  const std::string what = hung ? ending.error.message : "the helper process died";
  ++(hung ? restarts_after_hang_ : restarts_after_crash_);
  if (hung) {
    // Where the driver itself was asked and hung, a second silence confirms it.
    driver_down_at_ =
        std::min(driver_down_at_, now + (ending.lane == kDriverLane ? longest_silence() : kSlowestStartAfterHang));
  }
  if (ending.overlapping) {
    cautions_.one_at_a_time_until = now + kCaution;
  }
  // Twice running, it is probably the wait for events. The kernel log reports Xids too.
  if (had_started && ending.lane == kDriverLane && std::exchange(driver_lane_failed_, true)) {
    cautions_.no_events_until = now + kCaution;
  }
  if (!had_started && trouble_since_) {
    fail_driver({what + " while the driver was starting", hung ? source_errors::kNoAnswer : 0}, now);
    return;
  }
  log::warning("{}: {}; starting a new helper", status_.name, what);
  trouble_since_ = trouble_since_.value_or(now);
  next_start_ = hung ? now : now + backoff(now - *trouble_since_, 0s, 15s);
}

void Supervisor::end_session() {
  if (session_) {
    graveyard_.bury(std::move(session_->process()));
    session_.reset();
  }
  for (SamplingPace& pace : paces_) {
    pace.cost_seconds = 0;
    pace.real_interval_seconds = 0;
  }
}

void Supervisor::end_trouble() {
  trouble_since_.reset();
  driver_down_at_ = TimePoint::max();
}

void Supervisor::fail_driver(const Error& error, TimePoint now) {
  const bool absent = error.code == source_errors::kAbsent && table_.empty();
  status_ = {status_.name, absent ? SourceState::absent : SourceState::down, error.message};
  status_.code = error.code;
  table_.expire(TimePoint::max(), {GpuState::driver_down, error.message}, now);
  driver_down_at_ = TimePoint::max();
  trouble_since_ = trouble_since_.value_or(now);
  next_start_ = now + backoff(now - *trouble_since_, 500ms, 15s);
}

TimePoint Supervisor::next_scout_time() const {
  const auto suspects = session_ && session_->has_heard_from_all() ? table_.suspects() : std::nullopt;
  if (!suspects || plan_.thorough) {
    return TimePoint::max();
  }
  // When one GPU has come back, the others probably have too.
  const TimePoint news = std::max(suspects->newest, last_recovery_);
  const TimePoint from = std::max(last_scout_ended_, news);
  return from + backoff(from - news, 1s, 60s);
}

void Supervisor::step_scout(TimePoint now) {
  if (!scout_) {
    if (session_ && now >= next_scout_time()) {
      start_scout(session_->inventory().value_or(Inventory()).count, now);
    }
    return;
  }
  const Scout::Finding finding = scout_->step(now);
  if (finding == Scout::Finding::pending) {
    return;
  }
  if (const auto slot = scout_->slot(); slot && finding == Scout::Finding::recovered) {
    // The main helper may have found that out by itself in the meantime.
    const auto suspects = table_.suspects();
    if (suspects && std::ranges::count(suspects->slots, *slot) > 0) {
      table_.pardon(*slot);
      last_recovery_ = now;
      end_session();
    }
  } else if (finding == Scout::Finding::inventory_changed) {
    end_session();
  }
  end_scout();
}

void Supervisor::start_scout(unsigned known_count, TimePoint now) {
  last_scout_ended_ = now;
  // While an earlier helper is stuck in the kernel, a scout would only join it.
  if (graveyard_.lingering() > 0) {
    return;
  }
  const std::vector<unsigned> slots = table_.suspects().value_or(GpuTable::Suspects()).slots;
  const auto slot = slots.empty() ? std::nullopt : std::optional(slots[scouts_sent_++ % slots.size()]);
  if (auto link = HelperLink::start(plan_.helper)) {
    scout_.emplace(std::move(*link), plan_, table_, known_count, slot);
  }
}

void Supervisor::end_scout() {
  if (scout_) {
    graveyard_.bury(std::move(scout_->process()));
    scout_.reset();
    last_scout_ended_ = Clock::now();
  }
}

std::array<int, 2> Supervisor::sockets() const {
  return {session_ ? session_->socket() : -1, scout_ ? scout_->socket() : -1};
}

bool Supervisor::settled() const {
  if (session_) {
    return session_->settled();
  }
  return status_.state != SourceState::starting && status_.state != SourceState::up;
}

bool Supervisor::take_news() {
  // In the middle of a round there is more to come.
  if (session_ && session_->inventory() && session_->dispatching()) {
    return false;
  }
  const std::tuple present(table_.revision(), status_.state, released_ && !holds_devices());
  return std::exchange(reported_, present) != present;
}

void Supervisor::contribute(Frame& frame, TimePoint now) {
  GpuTable::Lifetimes lifetimes{};
  for (size_t at = 0; at < paces_.size(); ++at) {
    // Room for a group to wait its turn on a slow GPU, and for the budget to have just shortened its period.
    const Duration period = std::max(paces_[at].period.load(), from_seconds(paces_[at].real_interval_seconds));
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
  return graveyard_.cpu_seconds() + (session_ ? session_->process().cpu_seconds() : 0) +
         (scout_ ? scout_->process().cpu_seconds() : 0);
}

}  // namespace gpusleuth
