#pragma once

// Faults of a GPU that show only over time.

#include <bitset>
#include <map>

#include "analysis/tracks/window.hpp"
#include "model/findings/finding.hpp"

namespace gpusleuth::analysis {

// The few readings that a finding over time shows as evidence: degrees Celsius, MHz, watts and percent.
struct KeyReadings {
  double temperature = kUnknown;
  double clock = kUnknown;
  double power = kUnknown;
  double utilization = kUnknown;

  static KeyReadings of(const GpuValues& values);

  // They are saved as a whole Values, since version 1 kept all readings.
  template <class Archive>
  void serialize(Archive& archive) {
    Values values;
    values[Signal::gpu_temp] = temperature;
    values[Signal::sm_clock] = clock;
    values[Signal::power] = power;
    values[Signal::gpu_util] = utilization;
    archive(values);
    *this = of(values);
  }
};

// All the times that a detector saw its fault. Times are Unix seconds.
struct Episodes {
  double count = 0;
  double first = kUnknown;
  double last = kUnknown;
  double seconds = 0;   // summed over the episodes
  bool active = false;  // an episode is going on
  KeyReadings example;
  std::vector<Episode> list;  // the first and the latest of the `count` episodes

  template <class Archive>
  void serialize(Archive& archive) {
    archive(count, first, last, seconds, active, example);
    if (archive.version >= 2) {
      archive(list);
    } else if (count > 0) {
      list = {{first, last}};
    }
  }

  // Notes that the fault has held from `since` to `time`. That begins an episode, unless one is going on.
  void extend(double since, double time);

  // Returns `list`, with the last episode marked as holding if it is still going on.
  [[nodiscard]] std::vector<Episode> all() const;
};

// Notices readings that have stopped changing. An exporter goes on repeating a dead GPU's last values, often at 100%
// busy. Repeats count only where chance cannot explain them: the energy counter has stopped too, or this GPU's busy
// samples seldom repeat.
class FrozenDetector {
 public:
  void observe(double time, const GpuValues& sample);

  // Call it before a sample whose time has jumped by `seconds`, in either direction. The clock may have been set, so
  // that time does not count as frozen.
  void skip(double seconds);

  template <class Archive>
  void serialize(Archive& archive) {
    archive(episodes, previous_, energy_, energy_has_moved_, since_, repeats_, last_time_, busy_samples_, repeat_rate_);
  }

  Episodes episodes;

 private:
  std::array<double, 4> previous_{kUnknown, kUnknown, kUnknown, kUnknown};
  double energy_ = kUnknown;
  bool energy_has_moved_ = false;
  double since_ = 0;
  double repeats_ = 0;
  double last_time_ = 0;
  double busy_samples_ = 0;
  double repeat_rate_ = 0;  // the share of a busy GPU's samples that repeat the one before by chance
};

// What version 1 of the saved state holds of a GPU's Xids. A stream never reported them, so loading passes over it.
struct SavedXids {
  template <class Archive>
  void serialize(Archive& archive) {
    if (archive.version == 1) {
      // NOLINTBEGIN(misc-const-correctness): loading writes them
      std::map<unsigned, Episodes> codes;
      unsigned at_start = 0;
      std::optional<unsigned> current;
      // NOLINTEND(misc-const-correctness)
      archive(codes, at_start, current);
    }
  }
};

// Notices a busy GPU that is hotter and slower than others at a similar load, or than it was before. A GPU that is
// above its temperature limit is left to doctor's rule.
class HeatDetector {
 public:
  // Call it for each window. `peer` holds the medians of the other busy GPUs of its model.
  void observe(double time, double seconds, const GpuValues& own, const GpuValues& peer);

  template <class Archive>
  void serialize(Archive& archive) {
    archive(episodes, peer_example, recent_);
    if (bool was_slow = false; archive.version == 1) {  // NOLINT(misc-const-correctness): loading writes it
      archive(was_slow);
    }
    archive(suspect_since_, own_best_clock_, power_at_best_, best_clock_);
  }

  // Returns the highest clock in MHz that it, or a GPU of its model, has kept under load.
  [[nodiscard]] double best_clock() const { return best_clock_; }
  [[nodiscard]] bool is_slowed_now() const { return episodes.active && recent_[0]; }

  Episodes episodes;
  KeyReadings peer_example;

 private:
  std::bitset<10> recent_;  // whether it looked suspect in each of the last busy windows, the newest first
  double suspect_since_ = kUnknown;
  double own_best_clock_ = kUnknown;
  double power_at_best_ = kUnknown;
  double best_clock_ = kUnknown;
};

}  // namespace gpusleuth::analysis
