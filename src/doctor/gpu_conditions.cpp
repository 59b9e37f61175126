#include "doctor/gpu_conditions.hpp"

#include "model/hardware/gpu_models.hpp"

namespace gpusleuth::doctor {
namespace {

// A signal that was not read is NaN, and so fails every comparison. The conditions below rely on that.

using enum Signal;

constexpr double kHottestJunction = 110;  // degrees Celsius, like all temperatures here
// A limit below this is a margin or a placeholder.
constexpr double kLowestLimit = 60;

// A sensor that cannot be read gives 255 or 511.
bool reaches(double celsius, double limit) { return celsius >= limit && celsius < 150; }

// Without its own limit, a GPU is hot only above every model's highest working temperature.
double heat_limit(const JudgedValues& gpu, Sensors sensors) {
  constexpr double kBelowSlowdown = 2;
  if (gpu[gpu_max_temp] > kLowestLimit) {
    return gpu[gpu_max_temp];
  }
  if (gpu[slowdown_temp] > kLowestLimit) {
    return gpu[slowdown_temp] - kBelowSlowdown;
  }
  if (sensors == Sensors::nvidia) {
    return 90;
  }
  if (sensors == Sensors::amd_without_edge || gpu[junction_temp] == gpu[gpu_temp]) {
    return kHottestJunction;
  }
  return 100;
}

bool is_hot(const JudgedValues& gpu, Sensors sensors) {
  if (gpu.has(temp_margin)) {
    return gpu[temp_margin] <= 0 && reaches(gpu[gpu_temp], kLowestLimit + 1);
  }
  return reaches(gpu[gpu_temp], heat_limit(gpu, sensors));
}

bool is_memory_hot(const JudgedValues& gpu, Sensors sensors) {
  double limit = sensors == Sensors::nvidia ? 95 : 105;
  if (gpu[memory_max_temp] > kLowestLimit) {
    limit = gpu[memory_max_temp];
  }
  return reaches(gpu[memory_temp], limit);
}

// Whether it is busy at a fraction of its clock, although it is well below its power limit.
bool is_clock_stuck(const JudgedValues& gpu) {
  constexpr double kBusy = 90;
  constexpr double kStuckShare = 0.3;
  constexpr double kStuckMegahertz = 400;
  constexpr double kNearPowerLimit = 0.85;
  constexpr unsigned kPowerCap = 1U << 2U;
  double lowest = kStuckMegahertz;
  if (gpu.has(max_sm_clock)) {
    lowest = gpu[max_sm_clock] * kStuckShare;
  }
  const bool is_busy_and_slow = gpu[sm_clock] > 0 && gpu[sm_clock] <= lowest && gpu[gpu_util] >= kBusy;
  if (!is_busy_and_slow) {
    return false;
  }
  if (gpu.has(power_limit) && gpu.has(power)) {
    return gpu[power_limit] <= 0 || gpu[power] < kNearPowerLimit * gpu[power_limit];
  }
  return (clock_events_of(gpu) & kPowerCap) == 0;
}

}  // namespace

unsigned clock_events_of(const JudgedValues& gpu) {
  constexpr double kLargestExact = 0x1p53;
  const double mask = std::abs(gpu[clock_events]);
  if (mask < kLargestExact) {
    return static_cast<unsigned>(static_cast<uint64_t>(mask) % (1U << kClockEventNames.size()));
  }
  return 0;
}

bool keeps_link_fast(double utilization, double performance_state) {
  constexpr double kLoaded = 50;
  constexpr double kSlowestWorkingState = 2;
  const bool is_saving_power = performance_state > kSlowestWorkingState;  // false if the state is unknown
  return utilization >= kLoaded && !is_saving_power;
}

Sensors sensors_of(bool is_amd, std::string_view model) {
  if (!is_amd) {
    return Sensors::nvidia;
  }
  if (is_model(model, "MI3*")) {
    return Sensors::amd_without_edge;
  }
  return Sensors::amd;
}

Conditions conditions_of(const JudgedValues& gpu, Sensors sensors, double thermal_share) {
  constexpr double kNoticeableShare = 0.1;
  Conditions found;
  found.set(Condition::hot, is_hot(gpu, sensors));
  found.set(Condition::memory_hot, is_memory_hot(gpu, sensors));
  found.set(Condition::junction_hot, reaches(gpu[junction_temp], kHottestJunction));
  const unsigned events = clock_events_of(gpu);
  for (const ConditionInfo& about : kConditions) {
    if ((events & about.bit) != 0) {
      found.set(about.condition, true);
    }
  }
  found.set(Condition::slowed_by_heat, thermal_share >= kNoticeableShare);
  found.set(Condition::clock_stuck, is_clock_stuck(gpu));
  found.set(Condition::narrow_link, gpu[pcie_width] < gpu[pcie_max_width]);
  found.set(Condition::slow_link, gpu[pcie_gen] < gpu[pcie_max_gen] && keeps_link_fast(gpu[gpu_util], gpu[pstate]));
  return found;
}

}  // namespace gpusleuth::doctor
