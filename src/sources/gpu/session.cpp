#include "sources/gpu/session.hpp"

#include <algorithm>

namespace gpusleuth {
namespace {

// Above the 40 ms that NVML sleeps to measure PCIe throughput.
constexpr Duration kPatience = 60ms;
constexpr Duration kLateWake = 50ms;
// A storm of events must not have the faults read on every tick.
constexpr Duration kRestBetweenFaultReads = 250ms;

}  // namespace

Session::Session(HelperLink link, const GpuPlan& plan, std::deque<SamplingPace>& paces, GpuTable& table,
                 Options options)
    : link_(std::move(link)), plan_(plan), paces_(paces), table_(table), options_(options), queue_{kDriverLane} {
  lanes_.push_back({.cadences = {Cadence()}});
}

void Session::begin_round(TimePoint tick) {
  if (!inventory_ || dispatching()) {
    return;
  }
  report_paces();
  tick_ = tick;
  round_started_ = round_started_.value_or(Clock::now());
  for (unsigned lane = 0; lane < lanes_.size(); ++lane) {
    queue_.push_back(lane);
  }
}

void Session::look_for_faults_after(const Event& event) {
  const auto slot = event.pci && !event.before_start ? table_.slot_at(*event.pci) : std::nullopt;
  if (!slot || lane_of(*slot) >= lanes_.size()) {
    return;
  }
  for (size_t at = 0; at < plan_.groups.size(); ++at) {
    if (shows_faults(plan_.groups[at].group)) {
      lanes_[lane_of(*slot)].cadences[at].bring_forward(kRestBetweenFaultReads);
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
    if (!reply || reply->lane >= lanes_.size()) {
      return crashed(reply ? Error{"malformed reply"} : reply.error(), now);
    }
    if (auto ending = take_reply(std::move(*reply), now, events)) {
      return ending;
    }
  }
  if (auto ending = was_paused(now) ? std::nullopt : judge_stalls(now)) {
    return ending;
  }
  dispatch(now);
  if (round_started_ && settled()) {
    round_seconds_ = to_seconds(now - *round_started_);
    round_started_.reset();
  }
  if (!has_heard_from_all_ && inventory_) {
    call_roll();
  }
  return std::nullopt;
}

std::optional<Session::Ending> Session::take_reply(Reply reply, TimePoint now, std::vector<Event>& events) {
  Lane& lane = lanes_[reply.lane];
  const TimePoint sent = std::exchange(lane.sent, std::nullopt).value_or(now);
  lane.hung = false;
  const std::vector<OpenRequest> still_open = open_requests();
  answers_.note_received(sent, Clock::now(), still_open);
  if (reply.lane == kDriverLane) {
    return take_inventory(reply, now, events);
  }
  answers_.last_sent = std::max(answers_.last_sent, sent);
  lane.has_answered = true;
  account(lane, reply);
  const unsigned slot = reply.lane - lane_of(0);
  table_.record(slot, std::move(reply), now);
  return std::nullopt;
}

std::optional<Session::Ending> Session::take_inventory(Reply& reply, TimePoint now, std::vector<Event>& events) {
  for (Event& event : reply.events) {
    look_for_faults_after(event);
    events.push_back(std::move(event));
  }
  if (reply.driver_error) {
    return Ending{Ending::Cause::driver_error, *reply.driver_error};
  }
  if (inventory_) {
    Cadence& cadence = lanes_[kDriverLane].cadences.front();
    cadence.started(lanes_[kDriverLane].tick, paces_.front().period, 0);
    has_polled_driver_ = true;
    cadence.finished(reply.cpu_seconds + std::exchange(overhead_, 0));
    if (*inventory_ == reply.inventory) {
      return std::nullopt;
    }
    return Ending{Ending::Cause::inventory_changed};
  }
  inventory_ = reply.inventory;
  table_.set_slot_count(reply.inventory.count);
  lanes_.resize(lane_of(reply.inventory.count), {.cadences = std::vector<Cadence>(paces_.size())});
  begin_round(now);
  return std::nullopt;
}

void Session::account(Lane& lane, const Reply& reply) {
  double uncounted = reply.cpu_seconds;
  for (const GroupReading& reading : reply.readings) {
    const auto at =
        static_cast<size_t>(std::ranges::find(plan_.groups, reading.group, &GroupPlan::group) - plan_.groups.begin());
    const double phase = static_cast<double>(reply.lane) / static_cast<double>(lanes_.size() - 1);
    // The core group is never staggered: a loss must be seen on the very next tick.
    lane.cadences.at(at).started(lane.tick, paces_.at(at).period, at == 0 ? 0 : phase);
    lane.cadences.at(at).finished(reading.cpu_seconds);
    uncounted -= reading.cpu_seconds;
  }
  add_overhead(std::max(uncounted, 0.0));
}

Session::Ending Session::crashed(const Error& error, TimePoint now) {
  Ending ending{Ending::Cause::crash, error};
  const std::vector<OpenRequest> open = open_requests();
  ending.overlapping = open.size() > 1;
  if (open.size() == 1) {
    const unsigned lane = open.front().lane;
    ending.lane = lane;
    if (lane != kDriverLane) {
      table_.note_crash(lane - lane_of(0), link_.board[lane].group, now);
    }
  }
  return ending;
}

// If we wake long after a deadline, the helper has probably stood still with us, as in a frozen cgroup or a paused
// virtual machine. Its call then gets its time again, but only once.
bool Session::was_paused(TimePoint now) {
  const auto oldest = oldest_of(open_requests());
  if (oldest && now > oldest->deadline + kLateWake && no_judgement_until_ < oldest->deadline) {
    no_judgement_until_ = now + plan_.hang_timeout;
  }
  return now < no_judgement_until_;
}

std::optional<Session::Ending> Session::judge_stalls(TimePoint now) {
  std::vector<OpenRequest> open = open_requests();
  for (const OpenRequest& request : open) {
    if (request.lane != kDriverLane && !request.known_hung && request.taken_up) {
      table_.note_progress(request.lane - lane_of(0), request.call_started);
    }
  }
  for (; const auto stall = find_stall(open, answers_, now); open = open_requests()) {
    const Error error{fmt::format("a driver call has not returned for {:.3g} s", to_seconds(plan_.hang_timeout))};
    if (stall->kind == Stall::Kind::unclear) {
      return Ending{Ending::Cause::stall, error, std::nullopt, true};
    }
    if (stall->lane != kDriverLane) {
      table_.convict(stall->lane - lane_of(0), {GpuState::hung, error.message}, now);
      lanes_[stall->lane].hung = true;
    }
    if (stall->lane == kDriverLane || stall->kind == Stall::Kind::blocking) {
      return Ending{Ending::Cause::stall, error, stall->lane};
    }
  }
  return std::nullopt;
}

std::optional<TimePoint> Session::patience_ends() const {
  const auto sent = lanes_[last_sent_].sent;
  if (!sent) {
    return std::nullopt;
  }
  return std::max(options_.one_at_a_time_until, *sent + kPatience);
}

void Session::dispatch(TimePoint now) {
  while (dispatching() && patience_ends().value_or(now) <= now) {
    const unsigned lane = queue_.front();
    queue_.pop_front();
    if (const auto request = request_for(lane)) {
      lanes_[lane].sent = Clock::now();
      lanes_[lane].tick = tick_;
      last_sent_ = lane;
      // A failure shows on the next step, as the end of the socket.
      (void)send_message(socket(), *request);
    }
  }
}

std::optional<Request> Session::request_for(unsigned lane) const {
  const std::vector<Cadence>& cadences = lanes_[lane].cadences;
  const auto due = [&](size_t at) { return plan_.thorough || cadences[at].due(tick_); };
  if (lanes_[lane].sent) {
    return std::nullopt;
  }
  if (lane == kDriverLane) {
    if (!due(0)) {
      return std::nullopt;
    }
    return Request{.lane = lane, .events = inventory_ && tick_ >= options_.no_events_until};
  }
  const unsigned slot = lane - lane_of(0);
  // Only with the core group, which decides whether the GPU is up.
  if (table_.quarantined(slot) || !due(0)) {
    return std::nullopt;
  }
  std::vector<size_t> order;
  for (size_t at = 1; at < cadences.size(); ++at) {
    if (due(at) && table_.reads(slot, plan_.groups[at].group)) {
      order.push_back(at);
    }
  }
  std::ranges::stable_sort(order, {}, [&](size_t at) { return cadences[at].next(); });
  Request request{lane, {Group::core}, plan_.thorough};
  for (const size_t at : order) {
    request.groups.push_back(plan_.groups[at].group);
  }
  return request;
}

std::vector<OpenRequest> Session::open_requests() const {
  std::vector<OpenRequest> open;
  for (unsigned lane = 0; lane < lanes_.size(); ++lane) {
    if (const auto sent = lanes_[lane].sent) {
      open.push_back(link_.board.open_request(lane, *sent, inventory_ ? plan_.hang_timeout : kDriverStartTimeout));
      open.back().known_hung = lanes_[lane].hung;
    }
  }
  return open;
}

TimePoint Session::next_step() const {
  const TimePoint next = dispatching() ? patience_ends().value_or(TimePoint()) : TimePoint::max();
  const auto oldest = oldest_of(open_requests());
  if (oldest) {
    return std::min(next, std::max(oldest->deadline, no_judgement_until_));
  }
  return next;
}

bool Session::settled() const {
  return !dispatching() && std::ranges::all_of(lanes_, [](const Lane& lane) { return !lane.sent || lane.hung; });
}

void Session::call_roll() {
  for (unsigned lane = lane_of(0); lane < lanes_.size(); ++lane) {
    if (!lanes_[lane].has_answered && !table_.quarantined(lane - lane_of(0))) {
      return;
    }
  }
  has_heard_from_all_ = true;
  table_.finish_roll_call();
}

void Session::report_paces() {
  for (size_t at = 0; at < paces_.size(); ++at) {
    double cost = at == 0 ? lanes_[kDriverLane].cadences.front().cost() : 0;
    double interval = 0;
    for (unsigned lane = lane_of(0); lane < lanes_.size(); ++lane) {
      cost += lanes_[lane].cadences[at].cost();
      interval = std::max(interval, lanes_[lane].cadences[at].interval());
    }
    paces_[at].cost_seconds = cost;
    paces_[at].real_interval_seconds = interval;
  }
}

}  // namespace gpusleuth
