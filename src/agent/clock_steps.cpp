#include "agent/clock_steps.hpp"

#include <cmath>
#include <optional>

#include "base/clock.hpp"

namespace gpusleuth {
namespace {

void shift(std::optional<double>& time, double seconds) {
  if (time) {
    *time += seconds;
  }
}

}  // namespace

double ClockSteps::take(const Frame& frame) {
  // A frame gets its time after its sources were read, which can be half a second after its tick.
  constexpr double kSmallestStep = 2;
  const double epoch = frame.time - to_seconds(frame.tick.time_since_epoch());
  epoch_ = is_known(epoch_) ? epoch_ : epoch;
  const double step = epoch - epoch_ - total_;
  if (std::abs(step) < kSmallestStep) {
    return 0;
  }
  total_ += step;
  return step;
}

void ClockSteps::bring_up_to_date(Acknowledgements& acknowledged) {
  for (auto& [key, seen] : acknowledged) {
    seen.time += total_ - totals_when_met_.try_emplace({key, seen.time}, total_).first->second;
  }
}

void shift(Moment& moment, double seconds) { shift(moment.time, seconds); }

void shift(Finding& finding, double seconds) {
  if (finding.first) {
    shift(*finding.first, seconds);
  }
  if (finding.last) {
    shift(*finding.last, seconds);
  }
}

void shift(NodeMemory& memory, double seconds) {
  for (auto& [name, counter] : memory.counters) {
    for (NodeMemory::Reading& reading : counter.readings) {
      reading.time += seconds;
    }
    shift(counter.last_grew, seconds);
  }
  for (auto& [address, gpu] : memory.gpus) {
    gpu.energy.time += seconds;
    shift(gpu.reset_after, seconds);
  }
}

}  // namespace gpusleuth
