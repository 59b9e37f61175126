#include "analysis/tracks/spin.hpp"

#include "model/hardware/gpu_models.hpp"

namespace gpusleuth::analysis {

bool looks_like_spin(const GpuValues& values, const GpuHistory& past, std::string_view model) {
  const double util = utilization_of(values);
  const double power = values[Signal::power];
  const double activity_now = memory_activity(values);
  if (is_unknown_or_below(util, 95) || activity_now >= 0.005 || values[Signal::tensor_active] > 0.005) {
    return false;
  }
  if (past.has_used_memory && is_known(activity_now)) {
    const bool draws_much = power > 0.7 * past.peak_power;
    return !draws_much;
  }
  // Without such a history, the power alone must show it. The models named below are rated for at least this many
  // watts, and training keeps them far above a third of that.
  constexpr double kLowestRating = 400;
  const auto is_far_below = [&](double watts) { return util >= 99.5 && power < 0.35 * watts; };
  if (is_far_below(past.peak_power)) {
    return true;
  }
  if (!is_known(activity_now)) {
    return false;
  }
  if (values.has(Signal::power_limit)) {
    return is_far_below(values[Signal::power_limit]);
  }
  return is_far_below(kLowestRating) && is_model(model, "A100|H100|H200|GH200|B200|GB200|B300|GB300|MI3*");
}

}  // namespace gpusleuth::analysis
