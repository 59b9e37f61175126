#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "base/error.hpp"
#include "sources/source.hpp"

namespace gpusleuth {

// What one read of a source gives.
struct Poll {
  Samples samples;                    // they replace those of the last read
  std::vector<Event> events;          // since the last read
  std::shared_ptr<const Facts> node;  // for doctor's rules; null from most sources
};

// Reads a source once. It may block for ever, so it must own all that it uses. Its calls never overlap, but they may
// come from different threads. An error with the code ENOENT says that the machine has no such thing. What was added
// before any other error is still published.
using PollFunction = std::function<Status(Poll&)>;

// The sources that are plain functions, such as the readers of /proc and /sys.
//
// Waking a thread costs more than most reads, so one worker thread normally runs all that are due, the quickest first.
// If it is held up, each read that still waits gets a thread of its own. So a read that hangs stops no other.
class PolledSources final : public Source {
 public:
  // A source whose read has run for `timeout` is reported down, and its samples are left out.
  explicit PolledSources(Duration timeout);

  // It does not wait for a read that is under way.
  ~PolledSources() override;

  // Adds a source. Call it before the first begin().
  void add(std::string name, PeriodRange periods, PollFunction poll);

  void begin(TimePoint tick) override;
  void wait(TimePoint deadline) override;
  void contribute(Frame& frame) override;
  std::vector<ReadSchedule*> schedules() override;

 private:
  struct Reader;
  struct Shared;

  void start_workers(size_t count);

  std::shared_ptr<Shared> shared_;  // outlives this object if a worker is stuck
  Duration timeout_;
  TimePoint began_;  // when begin() was last called
};

}  // namespace gpusleuth
