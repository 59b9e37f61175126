#pragma once

// Converts a table's numbers that are written in another unit than the one that their signal has.

#include <string>
#include <vector>

#include "model/readings/series.hpp"

namespace gpusleuth::series {

// Returns the factor from `unit`, such as "GiB", to the signal's own unit. kUnknown if the two measure different
// things.
double factor_of_unit(Signal signal, std::string_view unit);

// Guesses the units of one file's columns from the size of their numbers, where the file names none. It recognises
// utilisation as a ratio, a share in percent, memory in bytes and power in milliwatts.
class ColumnUnits {
 public:
  // Call it for the values of the first rows, before any convert().
  void study(Signal signal, double value);

  // Whether a later row may still show that utilisation is in percent.
  [[nodiscard]] bool doubts_utilization() const { return statistics_of(Signal::gpu_util).most <= kHighestShare; }
  [[nodiscard]] bool has_seen_utilization() const { return statistics_of(Signal::gpu_util).count > 0; }

  // Returns the value in the signal's own unit. The first value above zero fixes the unit of a signal for the whole
  // file.
  double convert(Signal signal, double value) {
    if (factors_.has(signal)) {
      return value * factors_[signal];
    }
    return value * decide_factor(signal, value);
  }

  // Notes for the report: one for each column that was converted, or whose unit stayed in doubt.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

  // The largest number that counts as a share from 0 to 1, allowing for rounding.
  static constexpr double kHighestShare = 1.01;

 private:
  struct ColumnStatistics {
    double count = 0;
    double above_zero = 0;
    double too_large = 0;  // for the signal's own unit
    double sum = 0;
    double most = kUnknown;
    bool has_fractions = false;
  };

  [[nodiscard]] const ColumnStatistics& statistics_of(Signal signal) const {
    return statistics_.at(static_cast<size_t>(signal));
  }
  [[nodiscard]] double highest(Signal signal) const;
  [[nodiscard]] double factor_by_size(Signal signal) const;
  [[nodiscard]] std::optional<bool> shows_work() const;
  [[nodiscard]] bool is_utilization_a_ratio() const;
  double decide_factor(Signal signal, double value);
  void note_utilization();

  std::array<ColumnStatistics, kSignals.size()> statistics_{};
  Values factors_;
  std::vector<std::string> notes_;
};

}  // namespace gpusleuth::series
