#include "model/facts/event_tally.hpp"

#include <algorithm>

#include "base/strings/secrets.hpp"

namespace gpusleuth {

RepeatedEvent* EventTally::entry(const Key& key) {
  // Far above any real host. Corrected PCIe errors get half, so that they cannot crowd out an Xid.
  constexpr size_t kMostKinds = 2048;
  const auto& [kind, pci, code, detail, variant, gpu] = key;
  auto found = events_.find(key);
  const size_t room = kind == EventKind::aer ? kMostKinds / 2 : kMostKinds;
  if (found == events_.end() && events_.size() < room) {
    found = events_.emplace(key, RepeatedEvent{kind, pci, code, detail, variant}).first;
  }
  if (found == events_.end()) {
    return nullptr;
  }
  return &found->second;
}

void EventTally::observe(const Event& event, const Moment& moment, std::string_view source, std::string_view text) {
  RepeatedEvent* known = entry({event.kind, event.pci, event.code, event.detail, event.variant, {}});
  if (known == nullptr) {
    return;
  }
  if (event.pid) {
    known->pid = event.pid;
    known->process = event.process;
  }
  if (event.weight == 0) {
    return;
  }
  const bool is_new = known->evidence.empty();
  known->count += event.weight;
  known->evidence.resize(std::min<size_t>(known->evidence.size() + 1, 2));
  known->evidence.back().source = source;
  known->evidence.back().line = moment.line;
  known->evidence.back().text = text;
  // journalctl -r prints the newest first. Uptime alone falls at every boot, and so says nothing of the order.
  const bool is_older = !is_new && moment.time && known->last.time && *moment.time < *known->last.time;
  if (is_new || (is_older && moment.time < known->first.time)) {
    known->first = moment;
  }
  if (!is_older) {
    known->last = moment;
  }
}

void EventTally::absorb(const RepeatedEvent& other) {
  constexpr double kLoggingDelay = 60;
  RepeatedEvent* known = entry({other.kind, other.pci, other.code, other.detail, other.variant, other.gpu});
  if (known == nullptr) {
    return;
  }
  if (known->evidence.empty()) {
    *known = other;
    return;
  }
  const bool dated = known->first.time && other.first.time;
  const bool apart = dated && (seconds_between(known->last, other.first) > kLoggingDelay ||
                               seconds_between(other.last, known->first) > kLoggingDelay);
  if (apart) {
    known->count += other.count;
  } else {
    known->count = std::max(known->count, other.count);
  }
  if (other.first.time && (!known->first.time || other.first.time < known->first.time)) {
    known->first = other.first;
  }
  if (other.last.time > known->last.time) {
    known->last = other.last;
  }
  if (apart && !other.evidence.empty()) {
    known->evidence.resize(1);
    known->evidence.push_back(other.evidence.back());
  }
}

void EventTally::shift(double seconds) {
  for (auto& [key, event] : events_) {
    for (Moment* moment : {&event.first, &event.last}) {
      if (moment->time) {
        *moment->time += seconds;
      }
    }
  }
}

std::vector<RepeatedEvent> EventTally::events() const {
  std::vector<RepeatedEvent> events;
  for (const auto& [key, event] : events_) {
    if (event.count > 0) {
      events.push_back(event);
    }
  }
  // Secrets are masked here and not in observe(), because a log can have millions of lines.
  for (RepeatedEvent& event : events) {
    event.process = mask_secrets(event.process);
    for (Evidence& line : event.evidence) {
      line.text = mask_secrets(line.text);
    }
  }
  std::ranges::stable_sort(events, {}, [](const RepeatedEvent& e) { return std::pair(e.first.time, e.first.line); });
  return events;
}

}  // namespace gpusleuth
