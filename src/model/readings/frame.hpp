#pragma once

#include <cerrno>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "model/facts/event.hpp"
#include "model/hardware/gpu.hpp"
#include "model/readings/metric.hpp"

namespace gpusleuth {

enum class SourceState : uint8_t {
  starting,
  absent,    // the machine has no such thing, which is no error
  released,  // the agent was told to let go of the GPUs
  up,
  down,
};

// Why a source does not work, as the code of its Error and of its SourceStatus. Any other code says no more than that
// it failed.
namespace source_errors {
inline constexpr int kAbsent = ENOENT;           // the machine has no such thing
inline constexpr int kNoAccess = EACCES;         // we lack a permission, a library or a process; the node may be sound
inline constexpr int kVersionMismatch = EPROTO;  // the library and the kernel driver differ in version
inline constexpr int kNotLoaded = ENXIO;         // the kernel driver
inline constexpr int kNoAnswer = ETIMEDOUT;
}  // namespace source_errors

// How one source of readings is doing.
struct SourceStatus {
  std::string name;
  SourceState state = SourceState::starting;
  std::string detail;  // why it is absent or down, or what it lacks while up
  double seconds = 0;  // that its last read took
  bool busy = false;   // it is up, and has not yet heard from every device
  int code = 0;        // why it is down: one of source_errors

  void set_down(std::string why, int error_code) {
    *this = {.name = name, .state = SourceState::down, .detail = std::move(why), .code = error_code};
  }
};

struct Facts;
struct ServerLog;

// One tick of readings from one host.
struct Frame {
  double time = 0;  // Unix seconds
  TimePoint tick;   // for ages and windows, which a clock step must not move
  std::vector<Gpu> gpus;
  Samples samples;            // the host's series
  std::vector<Event> events;  // new since the previous frame
  std::vector<SourceStatus> sources;
  std::shared_ptr<const Facts> node;  // the PCI tree and the like; null except in the frame after they were read
  double clock_step = 0;              // seconds by which the clock of `time` was set ahead since the previous frame

  std::vector<std::shared_ptr<const ServerLog>> servers;  // the recent readings of each inference server
};

}  // namespace gpusleuth
