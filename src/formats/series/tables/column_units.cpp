#include "formats/series/tables/column_units.hpp"

#include "base/text.hpp"

namespace gpusleuth::series {
namespace {

struct Unit {
  std::string_view own;
  std::string_view written;  // separated by blanks
  double factor;
};

// Tools that write MB for a GPU's memory mean MiB.
constexpr auto kUnits = std::to_array<Unit>({
    {"%", "%", 1},
    {"0 to 1", "%", 0.01},
    {"W", "W", 1},
    {"W", "kW", 1e3},
    {"W", "mW", 1e-3},
    {"C", "C °C ℃", 1},
    {"MHz", "MHz", 1},
    {"MHz", "GHz", 1e3},
    {"MiB", "B", 0x1p-20},
    {"MiB", "KiB kB", 0x1p-10},
    {"MiB", "MiB MB", 1},
    {"MiB", "GiB", 0x1p10},
    {"MiB", "GB", 1e3},
    {"bytes/s", "B/s", 1},
    {"bytes/s", "kB/s", 1e3},
    {"bytes/s", "MB/s", 1e6},
    {"bytes/s", "GB/s", 1e9},
    {"bytes/s", "KiB/s", 0x1p10},
    {"bytes/s", "MiB/s", 0x1p20},
    {"bytes/s", "GiB/s", 0x1p30},
    {"ms", "ms", 1},
});

// Another unit that tools use, and the size beyond which a number cannot be in the own one.
struct OtherUnit {
  std::string_view own;
  double highest;
  std::string_view other;
  double factor;
};

constexpr auto kOtherUnits = std::to_array<OtherUnit>({
    {"0 to 1", ColumnUnits::kHighestShare, "percent", 0.01},
    {"MiB", 1e8, "bytes", 0x1p-20},
    {"W", 5000, "milliwatts", 1e-3},
});

const OtherUnit* other_unit_of(Signal signal) {
  const auto* found = std::ranges::find(kOtherUnits, info(signal).unit, &OtherUnit::own);
  if (found == kOtherUnits.end()) {
    return nullptr;
  }
  return found;
}

}  // namespace

double factor_of_unit(Signal signal, std::string_view unit) {
  const auto* found = std::ranges::find_if(
      kUnits, [&](const Unit& one) { return one.own == info(signal).unit && is_one_of(unit, one.written); });
  if (found == kUnits.end()) {
    return kUnknown;
  }
  return found->factor;
}

void ColumnUnits::study(Signal signal, double value) {
  if (!is_known(value)) {
    return;
  }
  ColumnStatistics& seen = statistics_.at(static_cast<size_t>(signal));
  const OtherUnit* other_unit = other_unit_of(signal);
  ++seen.count;
  if (value > 0) {
    ++seen.above_zero;
  }
  if (other_unit != nullptr && value > other_unit->highest) {
    ++seen.too_large;
  }
  seen.sum += value;
  seen.most = std::fmax(seen.most, value);
  seen.has_fractions = seen.has_fractions || value != std::floor(value);
}

// The unit counts as another only if over a quarter of the numbers are too large. A few are a sensor's glitches.
double ColumnUnits::factor_by_size(Signal signal) const {
  const ColumnStatistics& seen = statistics_of(signal);
  if (seen.too_large * 4 > seen.above_zero) {
    return other_unit_of(signal)->factor;
  }
  return 1;
}

double ColumnUnits::highest(Signal signal) const { return statistics_of(signal).most * factor_by_size(signal); }

// Whether the GPUs were working, going by the readings other than utilisation. Absent if those do not show it.
std::optional<bool> ColumnUnits::shows_work() const {
  constexpr double kAboveAnyIdlePower = 300;
  constexpr double kUnheldMib = 256;
  const double activity = std::fmax(highest(Signal::sm_active), highest(Signal::graphics_active));
  const double power = highest(Signal::power);
  const double limit = highest(Signal::power_limit);
  const double working_power = is_known(limit) ? limit / 2 : kAboveAnyIdlePower;
  if (activity >= 0.1 || power >= working_power) {
    return true;
  }
  if (activity < 0.02 || power < limit / 5 || highest(Signal::fb_used) < kUnheldMib) {
    return false;
  }
  return std::nullopt;
}

// The driver reports whole percents. Fractions up to 1 therefore come from a ratio, or from averaging an idle GPU.
bool ColumnUnits::is_utilization_a_ratio() const {
  const ColumnStatistics& seen = statistics_of(Signal::gpu_util);
  return seen.most > 0 && seen.most <= kHighestShare &&
         shows_work().value_or(seen.has_fractions && seen.sum >= seen.above_zero / 4);
}

void ColumnUnits::note_utilization() {
  const ColumnStatistics& seen = statistics_of(Signal::gpu_util);
  const std::string_view name = info(Signal::gpu_util).name;
  if (is_utilization_a_ratio() && shows_work().has_value()) {
    notes_.push_back(fmt::format("{} is never above 1 although the GPUs work, so {:g} is read as {:g}%", name,
                                 seen.most, 100 * seen.most));
  } else if (is_utilization_a_ratio()) {
    notes_.push_back(
        fmt::format("{} is never above 1, so {:g} is read as {:g}%; if it is in percent, write a % after each number",
                    name, seen.most, 100 * seen.most));
  } else if (doubts_utilization() && !shows_work().has_value() &&
             (seen.has_fractions || seen.above_zero * 2 > seen.count)) {
    notes_.push_back(fmt::format(
        "{0} is never above 1, and {1:g} is read as {1:g}%; if it is a ratio, multiply it by 100", name, seen.most));
  }
}

double ColumnUnits::decide_factor(Signal signal, double value) {
  if (statistics_of(signal).above_zero == 0) {
    // Zero is the same in every unit, so the decision can wait.
    if (!is_known(value) || value <= 0) {
      return 1;
    }
    study(signal, value);
  }
  double factor = factor_by_size(signal);
  if (factor != 1) {
    notes_.push_back(
        fmt::format("{} has numbers such as '{:g}', which are too large for its unit ({}), so it is read as {}",
                    info(signal).name, statistics_of(signal).most, info(signal).unit, other_unit_of(signal)->other));
  }
  if (signal == Signal::gpu_util) {
    note_utilization();
  }
  if (info(signal).unit == "%" && statistics_of(signal).most <= kHighestShare && is_utilization_a_ratio()) {
    factor = 100;
  }
  factors_[signal] = factor;
  return factor;
}

}  // namespace gpusleuth::series
