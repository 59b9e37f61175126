#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "model/event.hpp"
#include "model/gpu.hpp"
#include "model/metric.hpp"

namespace gpusleuth {

enum class SourceState : uint8_t {
  starting,
  absent,  // the machine has no such thing, which is no error
  released,
  up,
  down,
};

struct SourceStatus {
  std::string name;
  SourceState state = SourceState::starting;
  std::string detail;  // why it is absent or down, or what it lacks while up
  double seconds = 0;
  bool busy = false;  // it is up, and has not yet heard from every device
};

struct Facts;

// One tick of readings from one host.
struct Frame {
  double time = 0;  // Unix seconds
  TimePoint tick;   // for ages and windows, which a clock step must not move
  std::vector<Gpu> gpus;
  Samples samples;
  std::vector<Event> events;  // new since the previous frame
  std::vector<SourceStatus> sources;
  std::shared_ptr<const Facts> node;  // the PCI tree and the like, in the frame after they were read
  double clock_step = 0;              // seconds by which the clock of `time` was set ahead since the previous frame
};

}  // namespace gpusleuth
