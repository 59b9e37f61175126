#pragma once

#include <deque>
#include <optional>

#include "model/facts/facts.hpp"
#include "model/readings/frame.hpp"

namespace gpusleuth {

// Turns one host's frames into facts. A reading counts against a GPU only if several frames agree, since clocks and
// links change from one millisecond to the next. It is for one thread.
class LiveFacts {
 public:
  // Events before the Unix time `since` are ignored.
  explicit LiveFacts(std::optional<double> since = std::nullopt) : since_(since) {}

  // Call it for every frame, so that no event is lost.
  void add_events(const Frame& frame);

  // Returns the facts as of this frame, with all events so far. Each reading is the least alarming of those in the
  // frames of the last three calls.
  Facts update(const Frame& frame);

 private:
  struct Snapshot {
    TimePoint tick;
    std::map<std::optional<PciAddress>, Readings> readings;
  };

  [[nodiscard]] GpuFacts describe(const Gpu& gpu) const;
  [[nodiscard]] std::optional<double> steady(const Gpu& gpu, Field field) const;

  std::optional<double> since_;
  EventTally from_log_;
  EventTally from_nvml_;
  size_t events_seen_ = 0;
  std::deque<Snapshot> snapshots_;  // the oldest first
};

}  // namespace gpusleuth
