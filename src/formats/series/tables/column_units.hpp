#pragma once

// The units in which a table's cells are written, where they are not the signals' own.

#include <string>
#include <vector>

#include "model/readings/series.hpp"

namespace gpusleuth::series {

// What turns a number with this unit after it, such as "GiB", into the signal's unit. kUnknown if it does not fit.
double factor_of_unit(Signal signal, std::string_view unit);

// Tells from one file's bare numbers whether utilisation is a ratio, a share is in percent, memory in bytes or power in
// milliwatts.
class ColumnUnits {
 public:
  // For the rows that are looked at before any is read.
  void study(Signal signal, double value);

  // Whether a later row may still show that utilisation is in percent.
  [[nodiscard]] bool doubts_utilization() const { return tally(Signal::gpu_util).most <= kHighestShare; }
  [[nodiscard]] bool has_seen_utilization() const { return tally(Signal::gpu_util).count > 0; }

  // The value in the signal's own unit. A signal's unit is settled by its first use.
  double convert(Signal signal, double value) {
    const double factor = factors_[signal];
    return value * (is_known(factor) ? factor : settle(signal, value));
  }

  // One for each unit that was not the signal's own, or that nothing decided.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

  static constexpr double kHighestShare = 1.01;

 private:
  struct Tally {
    double count = 0;
    double above_zero = 0;
    double too_large = 0;  // for the signal's own unit
    double sum = 0;
    double most = kUnknown;
    bool has_fractions = false;
  };

  [[nodiscard]] const Tally& tally(Signal signal) const { return tallies_.at(static_cast<size_t>(signal)); }
  [[nodiscard]] double highest(Signal signal) const;
  [[nodiscard]] double factor_by_size(Signal signal) const;
  [[nodiscard]] std::optional<bool> shows_work() const;
  [[nodiscard]] bool is_utilization_a_ratio() const;
  double settle(Signal signal, double value);
  void note_utilization();

  std::array<Tally, kSignals.size()> tallies_{};
  Values factors_;
  std::vector<std::string> notes_;
};

}  // namespace gpusleuth::series
