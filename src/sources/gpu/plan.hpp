#pragma once

#include <functional>
#include <vector>

#include "base/clock.hpp"
#include "sources/gpu/backend.hpp"
#include "sources/gpu/helper_link.hpp"
#include "sources/read_schedule.hpp"

namespace gpusleuth {

// How often one group of fields is read.
struct GroupPlan {
  Group group;
  PeriodRange periods;
};

// How one vendor's GPUs are to be watched.
struct GpuPlan {
  Vendor vendor = Vendor::nvidia;
  HelperCommand helper;
  std::vector<GroupPlan> groups;  // `core` first

  // Returns a text that changes when one of the vendor's GPUs may have appeared. While there is none, this spares
  // starting a helper to look. It runs in the agent, so it may list folders but must read no file, which could hang.
  std::function<std::string()> list_devices = [] { return std::string(); };
  bool needs_listed_device = false;  // an empty text from list_devices proves that there is no GPU

  Duration tick = 1s;
  Duration hang_timeout = 1s;  // of one driver call in the `core` group
  bool thorough = false;       // read every group on every tick
};

}  // namespace gpusleuth
