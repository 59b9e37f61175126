#pragma once

#include <list>

#include "analysis/tracks/job_life.hpp"
#include "analysis/tracks/name_map.hpp"

namespace gpusleuth::analysis {

struct OtherTrack {
  EntityPointer entity;
  Windows<HostValues> windows;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(entity, windows);
  }
};

// The steps that a job has printed.
struct Progress {
  double first = kUnknown;
  double first_time = 0;
  double last = kUnknown;
  double last_time = 0;
  double longest_gap = 0;
  DropDetector speed;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(first, first_time, last, last_time, longest_gap, speed);
  }
};

// One host's entities, whose windows close together.
class HostTrack {
 public:
  explicit HostTrack(std::optional<double> horizon = {}) : horizon_(horizon) {}

  // Returns the track of the GPU whose sample it was. Null for any other point, and for a GPU over the limit.
  GpuTrack* observe(const Point& point);
  void close_window();

  // Moves out what it knows of jobs that hold none of its GPUs any more.
  HostTrack take_ended_jobs();

  template <class Archive>
  void serialize(Archive& archive) {
    archive(gpus, finished, forgotten, others, without_gpus, progress, job_memory, horizon_, window_start_, window_end_,
            steps_advanced_, suspects_);
    if (archive.version >= 2) {
      archive(still_without_gpus, life, warm_up_end_, is_warming_up_);
    }
  }

  ByGpuName<GpuTrack> gpus;
  std::list<GpuTrack> finished;  // those whose job has changed since
  size_t forgotten = 0;          // of these, over the limit
  std::map<std::pair<EntityKind, std::string>, OtherTrack> others;
  Ledger without_gpus;        // the windows in which no GPU was recorded
  Ledger still_without_gpus;  // the last of these, while the job shows no sign of work
  Progress progress;
  JobLife life;
  LeakDetector job_memory;

  [[nodiscard]] EntityPointer job() const;

 private:
  GpuTrack* take_gpu(const Point& point);
  void follow_month(double time);
  void take_other(const Point& point, bool has_values);
  void take_steps(double time, double steps);
  void end_start_up(double first_step_time, double second_step_time);
  void judge_without_gpus(const Surroundings& host, double seconds, bool job_works);
  Surroundings close_others(double& seconds);
  void find_stragglers(const std::vector<GpuTrack*>& tracks, std::vector<Surroundings>& around);

  std::optional<double> horizon_;
  double window_start_ = kUnknown;
  double window_end_ = 0;
  double warm_up_end_ = kUnknown;  // where the open window must close early
  bool is_warming_up_ = false;     // by the job's steps, up to then
  bool steps_advanced_ = false;
  Month month_ = 0;  // of the latest sample, with its bounds; not saved
  double month_start_ = kUnknown;
  double month_end_ = kUnknown;
  std::map<std::string, std::pair<std::string, int>> suspects_;  // by workload: a GPU, and for how many windows
};

}  // namespace gpusleuth::analysis
