#include "sources/gpu/session.hpp"

#include <algorithm>

namespace gpusleuth {
namespace {

// How long the next GPU waits for a slow one. It is above the 40 ms that NVML sleeps to measure PCIe throughput.
constexpr Duration kLongestWaitForSlowGpu = 60ms;
// Waking this long after a deadline suggests that the whole agent was paused.
constexpr Duration kLateWake = 50ms;
// A storm of events must not have the faults read on every tick.
constexpr Duration kRestBetweenFaultReads = 250ms;

}  // namespace

Session::Session(HelperLink link, const GpuPlan& plan, std::deque<ReadSchedule>& schedules, GpuTable& table,
                 Options options)
    : link_(std::move(link)),
      plan_(plan),
      schedules_(schedules),
      table_(table),
      options_(options),
      queue_{kDriverTarget} {
  targets_.push_back({.timers = {ReadTimer()}});
}

void Session::begin_round(TimePoint tick) {
  if (!inventory_ || dispatching()) {
    return;
  }
  report_costs();
  tick_ = tick;
  round_started_ = round_started_.value_or(Clock::now());
  for (unsigned target = 0; target < targets_.size(); ++target) {
    queue_.push_back(target);
  }
}

void Session::read_errors_soon(const Event& event) {
  if (!event.pci || event.before_start) {
    return;
  }
  const auto slot = table_.slot_at(*event.pci);
  if (!slot || target_of(*slot) >= targets_.size()) {
    return;
  }
  for (size_t at = 0; at < plan_.groups.size(); ++at) {
    if (shows_faults(plan_.groups[at].group)) {
      targets_[target_of(*slot)].timers[at].bring_forward(kRestBetweenFaultReads);
    }
  }
}

std::optional<Session::Ending> Session::step(TimePoint now, std::vector<Event>& events) {
  // Replies first: if it is the agent that was held up, nothing is overdue.
  while (true) {
    auto reply = receive_reply(socket());
    if (!reply && reply.error().code == EAGAIN) {
      break;
    }
    if (!reply) {
      return crashed(reply.error(), now);
    }
    if (reply->target >= targets_.size()) {
      return crashed(Error{"malformed reply"}, now);
    }
    if (auto ending = handle_reply(std::move(*reply), now, events)) {
      return ending;
    }
  }
  if (!was_paused(now)) {
    if (auto ending = check_for_stalls(now)) {
      return ending;
    }
  }
  dispatch(now);
  if (round_started_ && settled()) {
    round_seconds_ = to_seconds(now - *round_started_);
    round_started_.reset();
  }
  if (!all_have_answered_ && inventory_) {
    check_all_answered();
  }
  return std::nullopt;
}

std::optional<Session::Ending> Session::handle_reply(Reply reply, TimePoint now, std::vector<Event>& events) {
  TargetState& target = targets_[reply.target];
  const TimePoint sent = std::exchange(target.sent, std::nullopt).value_or(now);
  target.hung = false;
  const std::vector<OpenRequest> still_open = open_requests();
  answers_.note_received(sent, Clock::now(), still_open);
  if (reply.target == kDriverTarget) {
    return handle_inventory(reply, now, events);
  }
  answers_.last_sent = std::max(answers_.last_sent, sent);
  target.has_answered = true;
  record_costs(target, reply);
  const unsigned slot = reply.target - target_of(0);
  table_.record(slot, std::move(reply), now);
  return std::nullopt;
}

std::optional<Session::Ending> Session::handle_inventory(Reply& reply, TimePoint now, std::vector<Event>& events) {
  for (Event& event : reply.events) {
    read_errors_soon(event);
    events.push_back(std::move(event));
  }
  if (reply.driver_error) {
    return Ending{Ending::Cause::driver_error, *reply.driver_error};
  }
  if (inventory_) {
    ReadTimer& timer = targets_[kDriverTarget].timers.front();
    timer.started(targets_[kDriverTarget].tick, schedules_.front().period, 0);
    has_polled_driver_ = true;
    timer.finished(reply.cpu_seconds + std::exchange(overhead_, 0));
    if (*inventory_ == reply.inventory) {
      return std::nullopt;
    }
    return Ending{Ending::Cause::inventory_changed};
  }
  inventory_ = reply.inventory;
  table_.set_slot_count(reply.inventory.count);
  targets_.resize(target_of(reply.inventory.count), {.timers = std::vector<ReadTimer>(schedules_.size())});
  begin_round(now);
  return std::nullopt;
}

void Session::add_overhead(double cpu_seconds) {
  // The first round pays for set-up.
  if (all_have_answered_) {
    overhead_ += cpu_seconds;
  }
}

// Starts the timers of the groups that the reply holds, and records what each has cost.
void Session::record_costs(TargetState& target, const Reply& reply) {
  double uncounted = reply.cpu_seconds;
  for (const GroupReading& reading : reply.readings) {
    const auto at =
        static_cast<size_t>(std::ranges::find(plan_.groups, reading.group, &GroupPlan::group) - plan_.groups.begin());
    // The GPUs take turns at the slow groups. The core group is never staggered: a loss must show on the next tick.
    double phase = 0;
    if (at != 0) {
      phase = static_cast<double>(reply.target) / static_cast<double>(targets_.size() - 1);
    }
    target.timers.at(at).started(target.tick, schedules_.at(at).period, phase);
    target.timers.at(at).finished(reading.cpu_seconds);
    uncounted -= reading.cpu_seconds;
  }
  add_overhead(std::max(uncounted, 0.0));
}

Session::Ending Session::crashed(const Error& error, TimePoint now) {
  Ending ending{Ending::Cause::crash, error};
  const std::vector<OpenRequest> open = open_requests();
  ending.overlapping = open.size() > 1;
  if (open.size() == 1) {
    const unsigned target = open.front().target;
    ending.target = target;
    if (target != kDriverTarget) {
      table_.note_crash(target - target_of(0), link_.progress[target].group, now);
    }
  }
  return ending;
}

// If we wake long after a deadline, the helper has probably stood still with us, as in a frozen cgroup or a paused
// virtual machine. Its call then gets its time again, but only once.
bool Session::was_paused(TimePoint now) {
  const auto oldest = oldest_of(open_requests());
  if (oldest && now > oldest->deadline + kLateWake && no_stall_check_until_ < oldest->deadline) {
    no_stall_check_until_ = now + plan_.hang_timeout;
  }
  return now < no_stall_check_until_;
}

std::optional<Session::Ending> Session::check_for_stalls(TimePoint now) {
  std::vector<OpenRequest> open = open_requests();
  for (const OpenRequest& request : open) {
    if (request.target != kDriverTarget && !request.known_hung && request.has_begun) {
      table_.note_progress(request.target - target_of(0), request.call_started);
    }
  }
  while (const auto stall = find_stall(open, answers_, now)) {
    const Error error{fmt::format("a driver call has not returned for {:.3g} s", to_seconds(plan_.hang_timeout))};
    if (stall->kind == Stall::Kind::unclear) {
      return Ending{Ending::Cause::stall, error, std::nullopt, true};
    }
    if (stall->target != kDriverTarget) {
      table_.quarantine(stall->target - target_of(0), {GpuState::hung, error.message}, now);
      targets_[stall->target].hung = true;
    }
    if (stall->target == kDriverTarget || stall->kind == Stall::Kind::blocking) {
      return Ending{Ending::Cause::stall, error, stall->target};
    }
    open = open_requests();
  }
  return std::nullopt;
}

std::optional<TimePoint> Session::next_dispatch_time() const {
  const auto sent = targets_[last_sent_].sent;
  if (!sent) {
    return std::nullopt;
  }
  return std::max(options_.one_at_a_time_until, *sent + kLongestWaitForSlowGpu);
}

void Session::dispatch(TimePoint now) {
  while (dispatching() && next_dispatch_time().value_or(now) <= now) {
    const unsigned target = queue_.front();
    queue_.pop_front();
    if (const auto request = request_for(target)) {
      targets_[target].sent = Clock::now();
      targets_[target].tick = tick_;
      last_sent_ = target;
      // A failure shows on the next step, as the end of the socket.
      (void)send_message(socket(), *request);
    }
  }
}

std::optional<Request> Session::request_for(unsigned target) const {
  const std::vector<ReadTimer>& timers = targets_[target].timers;
  const auto due = [&](size_t at) { return plan_.thorough || timers[at].due(tick_); };
  if (targets_[target].sent) {
    return std::nullopt;
  }
  if (target == kDriverTarget) {
    if (!due(0)) {
      return std::nullopt;
    }
    return Request{.target = target, .events = inventory_ && tick_ >= options_.no_events_until};
  }
  const unsigned slot = target - target_of(0);
  // Other groups are read only together with the core group, which decides whether the GPU is up.
  if (table_.quarantined(slot) || !due(0)) {
    return std::nullopt;
  }
  std::vector<size_t> order;
  for (size_t at = 1; at < timers.size(); ++at) {
    if (due(at) && table_.reads(slot, plan_.groups[at].group)) {
      order.push_back(at);
    }
  }
  std::ranges::stable_sort(order, {}, [&](size_t at) { return timers[at].next(); });
  Request request{target, {Group::core}, plan_.thorough};
  for (const size_t at : order) {
    request.groups.push_back(plan_.groups[at].group);
  }
  return request;
}

std::vector<OpenRequest> Session::open_requests() const {
  const Duration timeout = inventory_ ? plan_.hang_timeout : kDriverStartTimeout;
  std::vector<OpenRequest> open;
  for (unsigned target = 0; target < targets_.size(); ++target) {
    if (const auto sent = targets_[target].sent) {
      open.push_back(link_.progress.open_request(target, *sent, timeout));
      open.back().known_hung = targets_[target].hung;
    }
  }
  return open;
}

TimePoint Session::next_step() const {
  TimePoint next = TimePoint::max();
  if (dispatching()) {
    next = next_dispatch_time().value_or(TimePoint());
  }
  const auto oldest = oldest_of(open_requests());
  if (oldest) {
    return std::min(next, std::max(oldest->deadline, no_stall_check_until_));
  }
  return next;
}

bool Session::settled() const {
  return !dispatching() &&
         std::ranges::all_of(targets_, [](const TargetState& target) { return !target.sent || target.hung; });
}

void Session::check_all_answered() {
  for (unsigned target = target_of(0); target < targets_.size(); ++target) {
    if (!targets_[target].has_answered && !table_.quarantined(target - target_of(0))) {
      return;
    }
  }
  all_have_answered_ = true;
  table_.mark_unlisted_missing();
}

void Session::report_costs() {
  for (size_t at = 0; at < schedules_.size(); ++at) {
    double cost = 0;
    if (at == 0) {
      // Asking the driver counts as a cost of the core group.
      cost = targets_[kDriverTarget].timers.front().cost();
    }
    double interval = 0;
    for (unsigned target = target_of(0); target < targets_.size(); ++target) {
      cost += targets_[target].timers[at].cost();
      interval = std::max(interval, targets_[target].timers[at].interval());
    }
    schedules_[at].cost_seconds = cost;
    schedules_[at].real_interval_seconds = interval;
  }
}

}  // namespace gpusleuth
