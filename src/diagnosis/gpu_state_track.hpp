#pragma once

#include <map>

#include "analysis/settings.hpp"
#include "doctor/gpu_conditions.hpp"
#include "model/reports/report.hpp"

namespace gpusleuth::diagnosis {

// Holds one GPU's readings over time against doctor's rules, so that a table, a recording and a Prometheus range get
// the findings of a scrape, each with its episodes. The rules run only when something that they judge has changed.
class GpuStateTrack {
 public:
  // What the evidence needs. `start` is the time of the input's first point.
  struct Context {
    const analysis::Settings& settings;
    double start;
  };

  // Points come in order of time. One may hold only the readings that are new.
  void observe(const Context& context, const Point& point);

  // For a node that is watched, those that hold now; else all. An error counter is judged by its growth. Where too
  // little time has passed to see that, `by_totals` judges it as a scrape's would be.
  [[nodiscard]] std::vector<Finding> findings(const Context& context, const Entity& gpu, bool by_totals) const;

  // Adds what its readings have let the rules check.
  void note_checked(Ladder& ladder) const;

  // Empty while it works; else why it does not, as one of kGpuStateNames.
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
    unsigned misses = 0;  // in a row, since it counts
    bool counts = false;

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
  // It lowers `start` to the beginning of a condition that counts from now on.
  bool note_conditions(double time, const Values& values, double& start);

  void note_vital_signs(double time, const Values& values);
  [[nodiscard]] Facts facts_of(const Context& context, const Entity& gpu, double time) const;
  void judge(const Context& context, const Entity& gpu, double start);
  void add_finding(Finding found, double start, bool is_watched);

  doctor::JudgedValues latest_;
  double first_time_ = kUnknown;
  double last_time_ = kUnknown;
  double last_steady_time_ = kUnknown;  // when all open findings were last seen to hold
  std::string trouble_;
  std::map<doctor::Condition, Streak> streaks_;
  double thermal_share_ = kUnknown;
  double violation_time_ = kUnknown;
  unsigned xid_ = 0;                            // what the gauge holds
  std::optional<unsigned> changes_since_loss_;  // of its readings; absent unless it is off the bus
  std::map<int, Counter> counters_;             // by the signal's number
  double counted_from_ = kUnknown;
  double counted_seconds_ = 0;
  std::vector<Finding> findings_;

  EntityPointer entity_;  // of the last point, so that its traits are read only when they change
  doctor::Sensors sensors_ = doctor::Sensors::nvidia;
};

}  // namespace gpusleuth::diagnosis
