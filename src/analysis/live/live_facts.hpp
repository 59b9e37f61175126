#pragma once

#include <deque>
#include <optional>

#include "model/facts/facts.hpp"
#include "model/readings/frame.hpp"

namespace gpusleuth {

// Turns one host's frames into facts. A reading counts against a GPU only if several looks agree, since clocks and
// links change from one millisecond to the next.
class LiveFacts {
 public:
  explicit LiveFacts(std::optional<double> since = std::nullopt) : since_(since) {}

  // For every frame, so that no event is lost.
  void take_events(const Frame& frame);

  // Takes another look.
  Facts look(const Frame& frame);

 private:
  struct Look {
    TimePoint tick;
    std::map<std::optional<PciAddress>, Readings> readings;
  };

  [[nodiscard]] GpuFacts describe(const Gpu& gpu) const;
  [[nodiscard]] std::optional<double> steady(const Gpu& gpu, Field field) const;

  std::optional<double> since_;
  EventTally from_log_;
  EventTally from_nvml_;
  size_t events_seen_ = 0;
  std::deque<Look> looks_;
};

}  // namespace gpusleuth
