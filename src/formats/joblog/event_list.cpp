#include "formats/joblog/event_list.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "formats/paste/parser.hpp"

namespace gpusleuth::joblog {
namespace {

constexpr size_t kMostEvents = 2048;
constexpr size_t kMostRanksOfEvents = 65536;
// Ranks that fail alike print within a few events of each other, with hardly any work between.
constexpr size_t kFarthestRepeat = 16;
constexpr size_t kMostWorkBetweenRepeats = 2;

// Exceptions are the same if their names are, since their messages hold values that differ from rank to rank.
bool is_same_failure(const LogEvent& known, const LogEvent& event) {
  if (event.signature == nullptr || event.has_role(LogSignature::Role::exception)) {
    return cut(known.message, ":").first == cut(event.message, ":").first;
  }
  return known.value == event.value;
}

bool is_repeat(const LogEvent& known, const LogEvent& event) {
  return known.signature == event.signature && known.signal == event.signal && is_same_failure(known, event) &&
         known.location == event.location && known.is_exception == event.is_exception && !known.was_handled &&
         known.job == event.job &&
         (known.certainty == LogEvent::Certainty::warning) == (event.certainty == LogEvent::Certainty::warning);
}

void merge(LogEvent& known, const LogEvent& repeat) {
  known.count += 1;
  known.position = repeat.position;
  known.certainty = std::max(known.certainty, repeat.certainty);
  known.is_first_exit = known.is_first_exit || repeat.is_first_exit;
  if (!known.time) {
    known.time = repeat.time;
  }
  if (known.ranks.empty() && known.host.empty()) {
    known.host = repeat.host;
  }
  for (const unsigned rank : repeat.ranks) {
    const auto place = std::ranges::lower_bound(known.ranks, rank);
    if ((place == known.ranks.end() || *place != rank) && known.ranks.size() < kMostRanksOfEvents) {
      known.ranks.insert(place, rank);
    }
  }
}

}  // namespace

EventList::Number EventList::add(LogEvent&& event) {
  for (size_t back = 1; back <= std::min(kFarthestRepeat, events_.size()); ++back) {
    const size_t at = events_.size() - back;
    if (events_[at].has_role(LogSignature::Role::restart) ||
        event.position.work_lines > events_[at].position.work_lines + kMostWorkBetweenRepeats) {
      break;
    }
    if (is_repeat(events_[at], event)) {
      merge(events_[at], event);
      return numbers_[at];
    }
  }
  if (events_.size() == kMostEvents) {
    const auto drop_second_quarter = [](auto& list) {
      list.erase(list.begin() + (kMostEvents / 4), list.begin() + (kMostEvents / 2));
    };
    drop_second_quarter(events_);
    drop_second_quarter(numbers_);
  }
  event.from = paste::Line{event.message, source_, event.from.line}.evidence();
  events_.push_back(std::move(event));
  return numbers_.emplace_back(next_number_++);
}

LogEvent* EventList::find(Number number) {
  // Nearly always it is one of the latest events, whose numbers have no gaps.
  if (const size_t age = next_number_ - number; age <= std::min(numbers_.size(), kMostEvents / 2)) {
    return &events_[events_.size() - age];
  }
  const auto place = std::ranges::lower_bound(numbers_, number);
  if (place == numbers_.end() || *place != number) {
    return nullptr;
  }
  return &events_[static_cast<size_t>(place - numbers_.begin())];
}

}  // namespace gpusleuth::joblog
