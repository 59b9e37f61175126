#pragma once

#include <map>

#include "analysis/settings.hpp"
#include "doctor/gpu_conditions.hpp"
#include "model/reports/report.hpp"

namespace gpusleuth::diagnosis {

// Applies doctor's rules to one GPU's readings over time, so that a table, a recording and a Prometheus range get the
// same findings as a scrape, each with its episodes. The rules run only when something that they judge has changed.
class GpuStateTrack {
 public:
  // What the evidence needs to know of the input. `start` is the Unix time of its first point.
  struct InputInfo {
    const analysis::Settings& settings;
    double start;
  };

  // Points come in order of time. One may hold only the readings that are new.
  void observe(const InputInfo& input, const Point& point);

  // Returns all findings, or on a watched node those that hold now. An error counter is judged by its growth. Where too
  // little time has passed to see that, `by_totals` has its total judged, as in a single scrape.
  [[nodiscard]] std::vector<Finding> findings(const InputInfo& input, const Entity& gpu, bool by_totals) const;

  // Adds to the layers' results what the rules could check with this GPU's readings.
  void note_checked(LayerResults& layer_results) const;

  // Returns why the GPU does not work, as one of kGpuStateNames. It is empty while the GPU works.
  [[nodiscard]] std::string_view down_reason() const;

  [[nodiscard]] double last_time() const { return last_time_; }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(latest_, first_time_, last_time_, last_steady_time_, trouble_, streaks_, thermal_share_, violation_time_,
            xid_, changes_since_loss_, counters_, counted_from_, counted_seconds_, findings_);
  }

 private:
  // The readings in a row in which a condition has held.
  struct Streak {
    double since = 0;
    unsigned readings = 0;
    unsigned misses = 0;  // readings in a row without it, once it counts
    bool counts = false;  // it has held for long enough to be reported

    template <class Archive>
    void serialize(Archive& archive) {
      archive(since, readings, misses, counts);
    }
  };

  // An error counter that is above 0.
  struct Counter {
    double base = 0;    // at counted_from_
    double growth = 0;  // in the counted_seconds_ before that

    template <class Archive>
    void serialize(Archive& archive) {
      archive(base, growth);
    }
  };

  // Each of these returns whether the rules must run again.
  bool note_entity(const EntityPointer& gpu);
  bool note_states(const Values& values);
  bool note_xid(const Values& values);
  bool close_counting(double time);
  // This one also lowers `start` to the beginning of a condition that counts from now on.
  bool note_conditions(double time, const Values& values, double& start);

  void note_key_readings(double time, const Values& values);
  [[nodiscard]] Facts facts_of(const InputInfo& input, const Entity& gpu, double time) const;
  void add_xids(const InputInfo& input, const Subject& subject, double time, Facts& facts) const;
  void judge(const InputInfo& input, const Entity& gpu, double start);
  void add_finding(Finding found, double start, bool is_watched);

  doctor::JudgedValues latest_;  // the last known value of each signal
  double first_time_ = kUnknown;
  double last_time_ = kUnknown;
  double last_steady_time_ = kUnknown;  // when all open findings were last seen to hold
  std::string trouble_;                 // traits::kTrouble of the last point
  std::map<doctor::Condition, Streak> streaks_;
  double thermal_share_ = kUnknown;
  double violation_time_ = kUnknown;
  unsigned xid_ = 0;  // what the gauge holds
  std::optional<unsigned>
      changes_since_loss_;           // how often its readings have moved since Xid 79; absent unless it is off the bus
  std::map<int, Counter> counters_;  // by the signal's number
  double counted_from_ = kUnknown;
  double counted_seconds_ = 0;
  std::vector<Finding> findings_;

  EntityPointer entity_;  // of the last point, so that its traits are read only when they change
  doctor::Sensors sensors_ = doctor::Sensors::nvidia;
};

}  // namespace gpusleuth::diagnosis
