#pragma once

#include "analysis/causes/ledger.hpp"
#include "analysis/detectors/health_detectors.hpp"
#include "analysis/detectors/trend_detectors.hpp"
#include "analysis/tracks/spin.hpp"
#include "analysis/tracks/warm_up.hpp"
#include "model/reports/analysis.hpp"

namespace gpusleuth::analysis {

// What surrounds a GPU in one window.
struct Surroundings {
  double time = 0;
  HostValues values;  // of the host, the job and `disk`
  EntityPointer disk;
  bool steps_advanced = false;
  bool has_stepped = false;  // more than once, so the job is past its start
  double fade = 1;           // what is left of older windows' weight

  GpuValues peers;  // medians of the other busy GPUs of its model
  EntityPointer straggler;
  double held_back = kUnknown;
};

// Adds one window to the ledger.
void enter(Ledger& ledger, const Surroundings& around, const GpuValues& values, const Measures& measures,
           double seconds);

// A job that has given up on a hang frees its memory and ends its ranks within this.
inline constexpr double kLongestShutdown = 30;

enum class JobState : uint8_t { running, ended, standing_still };

enum class PacePart : uint8_t { utilization, sm_active, sm_clock, slowed };
using PaceMeans = Means<Numbers<PacePart, 4>>;

// One GPU while it works for one job. Its size is bounded.
class GpuTrack {
 public:
  explicit GpuTrack(EntityPointer first = nullptr) : entity(std::move(first)) {}

  void observe(const Point& point);

  // Returns whether the window had a sample. A field that is read less often keeps its last value for a while.
  bool close_window();

  // After close_window() has given a window.
  void judge(const Surroundings& around);

  // For a window in which a GPU that is down gave no sample.
  void add_dead_time(double seconds) { ledger_.dead_seconds += seconds; }

  // With the pause that is going on judged as it looks now.
  [[nodiscard]] Ledger ledger(JobState job) const;

  [[nodiscard]] bool has_worked() const { return has_worked_; }
  // Whether its job has run more kernels than loading a model takes, or has made steps.
  [[nodiscard]] bool has_started() const;
  // In its last window.
  [[nodiscard]] bool is_spinning() const { return pause_.kind == Pause::Kind::spin; }
  [[nodiscard]] bool is_paused() const { return pause_.kind != Pause::Kind::none; }
  [[nodiscard]] bool is_slowed() const { return slowed_ >= 0.5; }
  // For how long it has been spinning, if it is now.
  [[nodiscard]] double hung_seconds() const;

  // For how long it has done nothing, if that is far longer than any pause before.
  [[nodiscard]] double stopped_seconds() const;

  // Over the windows since it was last asked.
  Pace take_pace();

  template <class Archive>
  void serialize(Archive& archive) {
    if (archive.version >= 2) {
      archive(is_down);
    }
    archive(entity, windows, joules, frozen, SavedXids(), heat, activity, memory, ledger_, pause_.kind, pause_.seconds,
            pause_.windows, pause_.idle_seconds, pause_.ledger, worked_seconds_, burst_seconds_, kernel_seconds_,
            longest_pause_, has_worked_, past_.peak_power, past_.has_used_memory, slowed_, slowed_sum_, slowed_samples_,
            violation_, held_mib_, pace_, pace_samples_, pace_seconds_);
    if (archive.version >= 2) {
      archive(warm_up, winding_down_, last_spin_, last_spin_end_, has_stepped_, since_busy_seconds_, opening_util_,
              closing_util_, violation_time_, held_seconds_);
    }
  }

  // What every sample changes stands together, at the end of these and the start of the private members.
  HeatDetector heat;
  DropDetector activity;
  LeakDetector memory;
  Windows<GpuValues> windows;
  EntityPointer entity;
  double joules = kUnknown;  // while it was held
  bool is_down = false;      // the driver has given it up, or it has fallen off the bus; the Diagnoser sets this
  FrozenDetector frozen;
  WarmUp warm_up;
  // For the bill. A watched node's track makes none, so these are not saved.
  std::vector<MonthEnd> month_ends;
  Month month = 0;

 private:
  // What a pause means shows only with its length, and with what comes after it.
  struct Pause {
    enum class Kind : uint8_t { none, quiet, spin };
    Kind kind = Kind::none;
    double seconds = 0;
    size_t windows = 0;
    double idle_seconds = 0;  // in which nothing on the host explained it
    Ledger ledger;
  };

  static constexpr size_t kHeldSignals = 14;

  // `winding_down_` and a quiet pause, as they look if work follows them.
  [[nodiscard]] Ledger settle_before_work() const;
  // The same, for any pause, if none does.
  [[nodiscard]] Ledger settle_at_end(JobState job) const;
  void count_slowing(const GpuValues& values, double time, double seconds);
  void enter_pause(const Surroundings& around, const GpuValues& values, const Measures& measures);
  void enter_work(const Surroundings& around, const GpuValues& values, const Measures& measures);
  void end_pause(double time, bool work_follows);
  void settle_last_spin();
  void forget_job(double time);

  double kernel_seconds_ = 0;       // since it was last free
  double opening_util_ = kUnknown;  // of the window's first sample
  double closing_util_ = kUnknown;  // and of its last
  double slowed_sum_ = 0;
  double slowed_samples_ = 0;
  double violation_ = kUnknown;
  double violation_time_ = kUnknown;
  double pace_samples_ = 0;
  bool has_stepped_ = false;

  Ledger ledger_;
  Ledger winding_down_;  // the few windows of less work since a busy one, which may turn out to be the job's end
  Ledger last_spin_;     // one that has just ended, and was a hang if the job now fails
  double last_spin_end_ = kUnknown;
  Pause pause_;
  double worked_seconds_ = 0;  // since it was last free
  double burst_seconds_ = 0;   // of kernels, since the last pause
  double longest_pause_ = 0;
  double since_busy_seconds_ = kUnknown;  // unknown until its job has kept it busy
  GpuPast past_;
  bool has_worked_ = false;
  double slowed_ = kUnknown;
  double held_mib_ = kUnknown;
  std::array<float, kHeldSignals> held_seconds_{};  // for how long each field has gone without a new value
  PaceMeans pace_;
  double pace_seconds_ = 0;
};

}  // namespace gpusleuth::analysis
