#pragma once

#include <vector>

#include "model/jobs/job_log.hpp"

namespace gpusleuth::joblog {

// The events of one log, in bounded memory. Repeats become one event. Of more than 2048 different ones, the first and
// the latest are kept.
class EventList {
 public:
  // Events are numbered in the order in which they are added.
  using Number = size_t;

  // `source` is the log's name in evidence.
  explicit EventList(std::string_view source) : source_(source) {}

  // Returns the number of the event, or of the earlier one that it repeats. Of `event.from`, the caller sets only the
  // line. The quotation is made from the message here, and only for an event that is no repeat.
  Number add(LogEvent&& event);

  // Returns null if the event has been dropped. The pointer is valid until the next add().
  LogEvent* find(Number number);

  [[nodiscard]] bool empty() const { return events_.empty(); }

  // Hands over the events, in the order of the log. The list must not be used afterwards.
  std::vector<LogEvent> release() { return std::move(events_); }

 private:
  std::string source_;
  std::vector<LogEvent> events_;
  std::vector<Number> numbers_;  // the number of each of `events_`, so in rising order
  Number next_number_ = 0;
};

}  // namespace gpusleuth::joblog
