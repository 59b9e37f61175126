#pragma once

#include "model/readings/frame.hpp"
#include "model/reports/report.hpp"

namespace gpusleuth {

// Adds dcgm-exporter's DCGM_EXP_GPU_HEALTH_STATUS to each GPU: the agent's findings under DCGM's names. A subsystem of
// which there is no reading gets no series, where DCGM would pass it. `report` is null until the agent has judged its
// node, and until then only the watch ALL has a series.
void add_health_watches(Frame& frame, const Report* report);

}  // namespace gpusleuth
