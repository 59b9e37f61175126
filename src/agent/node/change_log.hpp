#pragma once

#include <map>
#include <string>

#include "model/readings/device_selector.hpp"
#include "model/readings/frame.hpp"

namespace gpusleuth {

// Logs the GPUs and sources of the first frame, and from then on only what changes.
class ChangeLog {
 public:
  // Returns whether a GPU or a source has changed its state.
  bool observe(const Frame& frame, const DeviceSelector& devices);

 private:
  bool log_gpus(const Frame& frame);
  bool log_sources(const Frame& frame);

  bool first_ = true;
  std::map<std::string, GpuState> gpus_;
  std::map<std::string, std::pair<SourceState, std::string>> sources_;
  std::string selector_problem_;
};

// Warns of each source and GPU that is down.
void warn_of_faults(const Frame& frame);

}  // namespace gpusleuth
