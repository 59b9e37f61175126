#pragma once

#include <vector>

#include "model/jobs/job_log.hpp"

namespace gpusleuth::joblog {

// A log's events, in bounded memory. Repeats become one event, and of very many the first and the latest are kept.
class EventList {
 public:
  // Events are numbered as they come.
  using Number = size_t;

  // Gives the number of the event, or of the earlier one that it repeats.
  Number add(LogEvent event);

  // Null if it has been dropped. The pointer lasts until the next add().
  LogEvent* find(Number number);

  [[nodiscard]] bool empty() const { return events_.empty(); }

  std::vector<LogEvent> release() { return std::move(events_); }

 private:
  std::vector<LogEvent> events_;
  std::vector<Number> numbers_;  // of each of them, rising
  Number next_number_ = 0;
};

}  // namespace gpusleuth::joblog
