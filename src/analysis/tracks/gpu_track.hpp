#pragma once

#include "analysis/causes/time_breakdown.hpp"
#include "analysis/detectors/health_detectors.hpp"
#include "analysis/detectors/trend_detectors.hpp"
#include "analysis/tracks/spin.hpp"
#include "analysis/tracks/warm_up.hpp"
#include "model/reports/analysis.hpp"

namespace gpusleuth::analysis {

// All that bears on a GPU in one window, apart from its own readings.
struct WindowConditions {
  double time = 0;              // the window's end, in Unix seconds
  HostValues values;            // of the host, the job and `disk`
  EntityPointer disk;           // the job's data disk, or else the slowest; may be null
  bool steps_advanced = false;  // the job printed a new step in this window
  bool has_stepped = false;     // it has printed more than one step, so it is past its start
  double fade = 1;              // the factor for the weight of older windows

  GpuValues peers;              // medians of the other busy GPUs of its model
  EntityPointer straggler;      // the GPU of its job that it waits for; may be null
  double held_back = kUnknown;  // the share of its time that the straggler costs it
};

// Walks the decision tree for one window of `seconds`, and adds the window to the tally of that path.
void add_to_breakdown(TimeBreakdown& breakdown, const WindowConditions& conditions, const GpuValues& values,
                      const Measures& measures, double seconds);

// A job that gives up on a hang frees its memory and ends its ranks within this many seconds.
inline constexpr double kLongestShutdown = 30;

// How a job is doing at the end of its readings. That decides what its last pause means.
enum class JobState : uint8_t { running, ended, stalled };

// The means that make up a Pace.
enum class PacePart : uint8_t { utilization, sm_active, sm_clock, slowed };
using PaceMeans = Means<Numbers<PacePart, 4>>;

// Follows one GPU while it works for one job, and sorts its time by cause. Its size is bounded.
//
// HostTrack drives it: observe() for each sample, and at the end of each window close_window() and then judge().
class GpuTrack {
 public:
  explicit GpuTrack(EntityPointer first = nullptr) : entity(std::move(first)) {}

  // Adds a sample to the open window.
  void observe(const Point& point);

  // Ends the open window, and returns whether it had a sample. A field that is read less often than once a window keeps
  // its last value for a while.
  bool close_window();

  // Feeds the window to the detectors and the decision tree. Call it only after close_window() has returned true.
  void judge(const WindowConditions& conditions);

  // For a window in which a GPU that is down gave no sample.
  void add_dead_time(double seconds) { breakdown_.dead_seconds += seconds; }

  // Returns where the GPU's time has gone so far. A pause that is still going on is judged by the state of the job.
  [[nodiscard]] TimeBreakdown breakdown(JobState job) const;

  [[nodiscard]] bool has_worked() const { return has_worked_; }
  // Whether its job has run more kernels than loading a model takes, or has made steps.
  [[nodiscard]] bool has_started() const;
  // These three describe the last window. A spinning GPU runs a kernel that does no work, a paused one spins or is
  // quiet, and a slowed one is held down by heat or the power brake.
  [[nodiscard]] bool is_spinning() const { return pause_.kind == Pause::Kind::spin; }
  [[nodiscard]] bool is_paused() const { return pause_.kind != Pause::Kind::none; }
  [[nodiscard]] bool is_slowed() const { return slowed_ >= 0.5; }
  // Returns for how long it has been spinning, or 0 if it is not.
  [[nodiscard]] double hung_seconds() const;

  // Returns for how long it has done nothing, or 0 unless that is far longer than any pause before.
  [[nodiscard]] double stopped_seconds() const;

  // Returns the means over the windows since the last call, and starts new ones.
  Pace collect_pace();

  template <class Archive>
  void serialize(Archive& archive) {
    if (archive.version >= 2) {
      archive(is_down);
    }
    archive(entity, windows, joules, frozen, SavedXids(), heat, activity, memory, breakdown_, pause_.kind,
            pause_.seconds, pause_.windows, pause_.idle_seconds, pause_.breakdown, worked_seconds_, burst_seconds_,
            kernel_seconds_, longest_pause_, has_worked_, past_.peak_power, past_.has_used_memory, slowed_, slowed_sum_,
            slowed_samples_, violation_, held_mib_, pace_, pace_samples_, pace_seconds_);
    if (archive.version >= 2) {
      archive(warm_up, winding_down_, last_spin_, last_spin_end_, has_stepped_, since_busy_seconds_, opening_util_,
              closing_util_, violation_time_, held_seconds_);
    }
  }

  // The members that every sample changes are kept together, for the cache: the last of these and the first private
  // ones.
  HeatDetector heat;
  DropDetector activity;  // of its SM activity, or else its utilisation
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
  // A run of windows without work. Its time is kept aside, since its length and what follows it decide what it was: a
  // job's start or end, a wait for the host, a long collective or a hang.
  struct Pause {
    enum class Kind : uint8_t { none, quiet, spin };
    Kind kind = Kind::none;
    double seconds = 0;
    size_t windows = 0;
    double idle_seconds = 0;  // in which nothing on the host explained it
    TimeBreakdown breakdown;  // its windows, as they looked one by one
  };

  static constexpr size_t kHeldSignals = 14;

  // Returns the time of `winding_down_` and a quiet pause, as it counts if work follows them.
  [[nodiscard]] TimeBreakdown pause_before_work() const;
  // Returns the same for any pause, as it counts if no work follows.
  [[nodiscard]] TimeBreakdown pause_at_end(JobState job) const;
  void count_slowing(const GpuValues& values, double time, double seconds);
  void note_pace(double util);
  [[nodiscard]] double slowed_share_at(double util) const;
  void add_pause_window(const WindowConditions& conditions, const GpuValues& values, const Measures& measures);
  void add_work_window(const WindowConditions& conditions, const GpuValues& values, const Measures& measures);
  void end_pause(double time, bool work_follows);
  void clear_last_spin();
  void forget_job(double time);

  double kernel_seconds_ = 0;       // since it was last free
  double opening_util_ = kUnknown;  // percent, in the window's first sample
  double closing_util_ = kUnknown;  // and in its last
  double slowed_sum_ = 0;           // over the open window's samples, each from 0 to 1
  double slowed_samples_ = 0;
  double violation_ = kUnknown;  // AMD's counter of nanoseconds slowed by heat, at violation_time_
  double violation_time_ = kUnknown;
  double pace_samples_ = 0;
  bool has_stepped_ = false;

  TimeBreakdown breakdown_;     // the time whose meaning is certain
  TimeBreakdown winding_down_;  // the few windows of less work since a busy one, which may turn out to be the job's end
  TimeBreakdown last_spin_;     // a spin that has just ended, which was a hang if the job now fails
  double last_spin_end_ = kUnknown;
  Pause pause_;
  double worked_seconds_ = 0;  // since it was last free
  double burst_seconds_ = 0;   // of kernels, since the last pause
  double longest_pause_ = 0;
  double since_busy_seconds_ = kUnknown;  // unknown until its job has kept it busy
  GpuHistory past_;
  bool has_worked_ = false;
  double slowed_ = kUnknown;                        // the share of the last window
  double held_mib_ = kUnknown;                      // GPU memory in the last window with work
  std::array<float, kHeldSignals> held_seconds_{};  // for how long each field has gone without a new value
  PaceMeans pace_;
  double pace_seconds_ = 0;
};

}  // namespace gpusleuth::analysis
