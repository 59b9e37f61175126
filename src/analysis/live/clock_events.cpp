#include "analysis/live/clock_events.hpp"

#include <span>

namespace gpusleuth {
namespace {

void count_bits(std::span<double> counts, unsigned mask, double step) {
  for (size_t bit = 0; bit < counts.size(); ++bit) {
    if (((mask >> bit) & 1U) != 0) {
      counts[bit] += step;
    }
  }
}

}  // namespace

void ClockEventCounter::observe(const Frame& frame, bool ends_interval) {
  for (const Gpu& gpu : frame.gpus) {
    if (!gpu.readings.has(Field::clock_events)) {
      continue;
    }
    const unsigned mask = clock_event_mask(gpu.readings);
    History& history = gpus_[gpu.identity.pci];
    count_bits(history.onsets, mask & ~history.last_mask.value_or(mask), 1);
    history.last_mask = mask;
    if (ends_interval && mask != 0) {
      history.masks.emplace_back(frame.tick, mask);
      count_bits(history.in_window, mask, 1);
    }
    for (; !history.masks.empty() && history.masks.front().first <= frame.tick - window_; history.masks.pop_front()) {
      count_bits(history.in_window, history.masks.front().second, -1);
    }
  }
}

void ClockEventCounter::annotate(Frame& frame) const {
  const std::string window = std::to_string(window_ / 1ms);
  for (Gpu& gpu : frame.gpus) {
    const auto found = gpus_.find(gpu.identity.pci);
    if (found == gpus_.end() || !gpu.readings.has(Field::clock_events)) {
      continue;
    }
    const History& history = found->second;
    bool any_in_window = false;
    for (size_t bit = 0; bit < kClockEventNames.size(); ++bit) {
      add(gpu.samples, Metric::exp_clock_events_total, history.onsets.at(bit), kClockEventNames.at(bit));
      if (history.in_window.at(bit) > 0) {
        add(gpu.samples, Metric::exp_clock_events_count, history.in_window.at(bit), kClockEventNames.at(bit), window);
        any_in_window = true;
      }
    }
    if (!any_in_window) {
      add(gpu.samples, Metric::exp_clock_events_count, 0, "", window);
    }
  }
}

}  // namespace gpusleuth
