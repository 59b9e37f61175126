#pragma once

#include <optional>

#include "base/clock.hpp"
#include "formats/system/gpu_metrics.hpp"
#include "model/readings/field.hpp"
#include "model/readings/rate.hpp"

namespace gpusleuth {

// The readings of an AMD GPU that come from the difference between two tables: xGMI traffic and throttled time.
class AmdCounters {
 public:
  // Adds those readings for the table that was read at `now`. The first call gives no rates.
  void update(const GpuMetrics& table, TimePoint now, Readings& readings);

 private:
  void update_throttling(const GpuMetrics& table, TimePoint now, Readings& readings);

  Rate xgmi_read_;
  Rate xgmi_written_;
  std::optional<GpuMetrics> previous_;
  TimePoint previous_time_;
  double power_nanoseconds_ = 0;
  double thermal_nanoseconds_ = 0;
};

}  // namespace gpusleuth
