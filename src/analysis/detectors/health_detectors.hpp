#pragma once

// Faults of a GPU that show only over time.

#include <bitset>
#include <map>

#include "analysis/tracks/window.hpp"
#include "model/findings/finding.hpp"

namespace gpusleuth::analysis {

// The few readings by which a finding over time is shown.
struct VitalSigns {
  double temperature = kUnknown;
  double clock = kUnknown;
  double power = kUnknown;
  double utilization = kUnknown;

  static VitalSigns of(const GpuValues& values);

  // Version 1 kept all readings.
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

// All the times that one thing was seen.
struct Episodes {
  double count = 0;
  double first = kUnknown;
  double last = kUnknown;
  double seconds = 0;
  bool active = false;
  VitalSigns example;
  std::vector<Episode> list;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(count, first, last, seconds, active, example);
    if (archive.version >= 2) {
      archive(list);
    } else if (count > 0) {
      list = {{first, last}};
    }
  }

  // It has held from `since` to `time`. That begins an episode, unless one is going on.
  void extend(double since, double time);

  // `list`, of which only the last may still hold.
  [[nodiscard]] std::vector<Episode> all() const;
};

// An exporter goes on repeating a dead GPU's last values, often at 100% busy.
class FrozenDetector {
 public:
  void observe(double time, const GpuValues& sample);

  // Before a sample whose time has leapt, in either direction. The leap may be the clock's, and so shows no standstill.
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
  double repeat_rate_ = 0;  // of a busy GPU's samples, those that repeat the one before by chance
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

// A busy GPU that is hot and slow, beside others at like load or beside its own past. One that is above its limit is
// for doctor's rule to find.
class HeatDetector {
 public:
  // `peer` holds the medians of the other busy GPUs of its model.
  void observe(double time, double seconds, const GpuValues& own, const GpuValues& peer);

  template <class Archive>
  void serialize(Archive& archive) {
    archive(episodes, peer_example, recent_);
    if (bool was_slow = false; archive.version == 1) {  // NOLINT(misc-const-correctness): loading writes it
      archive(was_slow);
    }
    archive(suspect_since_, own_best_clock_, power_at_best_, best_clock_);
  }

  // The highest clock that it, or a GPU like it, has kept under load.
  [[nodiscard]] double best_clock() const { return best_clock_; }
  [[nodiscard]] bool is_slowed_now() const { return episodes.active && recent_[0]; }

  Episodes episodes;
  VitalSigns peer_example;

 private:
  std::bitset<10> recent_;  // busy windows, the newest first
  double suspect_since_ = kUnknown;
  double own_best_clock_ = kUnknown;
  double power_at_best_ = kUnknown;
  double best_clock_ = kUnknown;
};

}  // namespace gpusleuth::analysis
