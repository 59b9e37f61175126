#pragma once

#include <list>

#include "analysis/tracks/job_life.hpp"
#include "analysis/tracks/name_map.hpp"

namespace gpusleuth::analysis {

// The readings of a host, a disk or a job.
struct OtherTrack {
  EntityPointer entity;
  Windows<HostValues> windows;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(entity, windows);
  }
};

// The step numbers that a job has printed, with their Unix times.
struct Progress {
  double first = kUnknown;
  double first_time = 0;
  double last = kUnknown;
  double last_time = 0;
  double longest_gap = 0;  // in seconds, between two steps
  DropDetector speed;      // of the steps per second

  template <class Archive>
  void serialize(Archive& archive) {
    archive(first, first_time, last, last_time, longest_gap, speed);
  }
};

// Follows all entities of one host. Their windows close together, so that each GPU is judged beside its host's readings
// and its peers' for the same seconds. The numbers of entities and of ended jobs are bounded.
class HostTrack {
 public:
  // `horizon` is Settings::horizon.
  explicit HostTrack(std::optional<double> horizon = {}) : horizon_(horizon) {}

  // Points must come in order of time. Returns the track of the GPU whose sample it was, which is valid until the next
  // call. It is null for any other point, and for a GPU over the limit.
  GpuTrack* observe(const Point& point);
  // Judges the open window now. observe() does so by itself when a window is full.
  void close_window();

  // Moves the tracks of jobs that no longer hold any of its GPUs into a new HostTrack.
  HostTrack extract_ended_jobs();

  template <class Archive>
  void serialize(Archive& archive) {
    archive(gpus, finished, forgotten, others, without_gpus, progress, job_memory, horizon_, window_start_, window_end_,
            steps_advanced_, suspects_);
    if (archive.version >= 2) {
      archive(still_without_gpus, life, warm_up_end_, is_warming_up_);
    }
  }

  ByGpuName<GpuTrack> gpus;
  std::list<GpuTrack> finished;  // the tracks of the GPUs' earlier jobs
  size_t forgotten = 0;          // how many of those were dropped, over the limit
  std::map<std::pair<EntityKind, std::string>, OtherTrack> others;
  TimeBreakdown without_gpus;        // the windows in which no GPU was recorded
  TimeBreakdown still_without_gpus;  // the last of these, while the job shows no sign of work
  Progress progress;
  JobLife life;
  LeakDetector job_memory;

  // Returns the job whose own readings were recorded, as by `run`, or null.
  [[nodiscard]] EntityPointer job() const;

 private:
  GpuTrack* observe_gpu(const Point& point);
  void start_next_job(GpuTrack& track, const Point& point);
  void follow_month(double time);
  void observe_other(const Point& point, bool has_values);
  void observe_steps(double time, double steps);
  void end_start_up(double first_step_time, double second_step_time);
  void judge_without_gpus(const WindowConditions& host, double seconds, bool job_works);
  WindowConditions close_others(double& seconds);
  void drop_silent_entities();
  void judge_gpus(const std::vector<GpuTrack*>& sampled, const WindowConditions& host);
  void find_stragglers(const std::vector<GpuTrack*>& tracks, std::vector<WindowConditions>& conditions);

  std::optional<double> horizon_;
  double window_start_ = kUnknown;  // unknown while no window is open
  double window_end_ = 0;
  double warm_up_end_ = kUnknown;  // where the open window must close early
  bool is_warming_up_ = false;     // the job's steps show that it is, until warm_up_end_
  bool steps_advanced_ = false;
  Month month_ = 0;  // of the latest sample, with its bounds; not saved
  double month_start_ = kUnknown;
  double month_end_ = kUnknown;
  // For each job and team: the GPU that looks like a straggler, and for how many windows in a row it has.
  std::map<std::string, std::pair<std::string, int>> suspects_;
};

}  // namespace gpusleuth::analysis
