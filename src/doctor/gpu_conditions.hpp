#pragma once

// The thresholds for a GPU's heat, clocks and PCIe link. The rules apply them to one snapshot, and the Diagnoser
// applies them to readings over time, so both always agree.

#include <bitset>

#include "model/readings/some_values.hpp"

namespace gpusleuth::doctor {

// The averaged signals that a rule judges too.
inline constexpr std::array kJudgedAverages{
    Signal::gpu_util, Signal::power,        Signal::power_limit,  Signal::gpu_temp, Signal::memory_temp,
    Signal::sm_clock, Signal::max_sm_clock, Signal::clock_events, Signal::pcie_gen, Signal::pcie_width};

// Whether the conditions below, or any other rule, depend on this signal.
constexpr bool is_judged(Signal signal) {
  return static_cast<size_t>(signal) >= kAveragedSignals || signal == Signal::thermal_violation ||
         std::ranges::count(kJudgedAverages, signal) > 0;
}

// What the rules judge of a GPU.
using JudgedValues = SomeValues<is_judged>;

// Something that can be wrong with a GPU at one moment. Saved states store these by number, so add a new one at the
// end.
enum class Condition : uint8_t {
  hot,
  memory_hot,
  junction_hot,
  software_thermal,
  hardware_thermal,
  power_brake,
  hardware_slowdown,
  slowed_by_heat,  // for a noticeable share of the time; AMD has no bit for it
  clock_stuck,
  narrow_link,
  slow_link,
};

struct ConditionInfo {
  Condition condition;
  Signal reading;    // the one that shows it; the others are limits or circumstances
  unsigned bit = 0;  // of that reading, where it is a mask
};

inline constexpr auto kConditions = std::to_array<ConditionInfo>({
    {Condition::hot, Signal::gpu_temp},
    {Condition::memory_hot, Signal::memory_temp},
    {Condition::junction_hot, Signal::junction_temp},
    {Condition::software_thermal, Signal::clock_events, 1U << 5U},
    {Condition::hardware_thermal, Signal::clock_events, 1U << 6U},
    {Condition::power_brake, Signal::clock_events, kPowerBrakeClockEvent},
    {Condition::hardware_slowdown, Signal::clock_events, 1U << 3U},
    {Condition::slowed_by_heat, Signal::thermal_violation},
    {Condition::clock_stuck, Signal::sm_clock},
    {Condition::narrow_link, Signal::pcie_width},
    {Condition::slow_link, Signal::pcie_gen},
});

// The set of conditions that hold.
class Conditions {
 public:
  void set(Condition condition, bool holds) { bits_[static_cast<size_t>(condition)] = holds; }
  [[nodiscard]] bool has(Condition condition) const { return bits_[static_cast<size_t>(condition)]; }
  [[nodiscard]] bool any() const { return bits_.any(); }

 private:
  std::bitset<kConditions.size()> bits_;
};

// Which temperature limits apply to a GPU. From MI300 on there is no edge sensor, and the hottest spot is reported
// instead.
enum class Sensors : uint8_t { nvidia, amd, amd_without_edge };
Sensors sensors_of(bool is_amd, std::string_view model);

// The conditions that hold in one reading. A signal that is unknown makes none hold.
// `thermal_share` is the share of the time, from 0 to 1, in which heat slows the GPU, or kUnknown.
Conditions conditions_of(const JudgedValues& gpu, Sensors sensors, double thermal_share);

// The named bits of Signal::clock_events; 0 where there is no reading.
unsigned clock_events_of(const JudgedValues& gpu);

// Whether a GPU is busy enough to keep its PCIe link at full speed, which an idle GPU lowers. `utilization` is in
// percent, and `performance_state` is 0 for P0, or kUnknown.
bool keeps_link_fast(double utilization, double performance_state);

}  // namespace gpusleuth::doctor
