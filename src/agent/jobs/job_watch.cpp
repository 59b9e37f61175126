#include "agent/jobs/job_watch.hpp"

#include <random>
#include <thread>

#include "agent/jobs/job_xids.hpp"
#include "agent/sampling/sampler.hpp"
#include "agent/serving/server_watch.hpp"
#include "analysis/live/frame_points.hpp"
#include "base/text.hpp"
#include "sources/job/job_reader.hpp"

namespace gpusleuth {
namespace {

std::vector<std::string> notes_on(const JobWatchSettings& watch, const JobReader& reader, const Frame& frame) {
  const size_t found = reader.gpus().size();
  std::vector<std::string> notes;
  for (const SourceStatus& source : frame.sources) {
    if (is_one_of(source.name, "nvidia amd dcgmi") && source.state == SourceState::down) {
      notes.push_back(fmt::format("the {} source failed: {}", source.name, source.detail));
    }
  }
  size_t expected = watch.gpus.size();
  if (std::ranges::count(watch.gpus, "all") > 0) {
    expected = 1;
  }
  if (found < expected) {
    notes.push_back(fmt::format("of --gpus {}, this node has {}", join(watch.gpus, ","), found));
  } else if (found == 0 && !frame.gpus.empty()) {
    notes.emplace_back(
        "the job used none of this node's GPUs; if it runs through docker, srun or the like, name them with --gpus");
  } else if (reader.has_guessed()) {
    notes.emplace_back(
        "the driver's process ids differ from ours, as in a container, so the job's GPUs were guessed from the "
        "device files that it opened; use --gpus to name them");
  }
  return notes;
}

class JobWatcher {
 public:
  JobWatcher(const JobWatchSettings& watch, const JobLink& job, KernelLogReader& kernel_log, JobInspector& inspector,
             const PointSink& sink)
      : watch_(watch),
        job_(job),
        inspector_(inspector),
        sink_(sink),
        sampler_(watch.sampling, [] {}),
        servers_(watch.sampling),
        reader_(
            {job.pid, watch.sampling.hostname, watch.name, watch.was_running, watch.gpus, job.launcher, job.helpers}),
        xids_(kernel_log, reader_),
        points_(watch.sampling.hostname),
        random_(job.pid) {}

  std::vector<std::string> run(const std::function<void()>& after_each_tick) {
    TimePoint end = TimePoint::max();
    if (watch_.duration) {
      end = start_ + *watch_.duration;
    }
    const Duration period = watch_.sampling.tick();
    TimePoint next_job_read = start_;
    for (TimePoint tick = start_; tick <= end && await_tick(tick);
         tick += period * (1 + ((Clock::now() - tick) / period))) {
      if (!sampler_.start_tick(tick)) {
        continue;
      }
      const bool reads_job = tick >= next_job_read;
      if (reads_job) {
        Point point = reader_.read(now());
        counters_.allowed_cpus = point.values[Signal::job_allowed_cores];
        point.values[Signal::job_gpu_others] = reader_.use_by_others(frame_);
        emit_job_point(std::move(point), {});
        next_job_read = tick + 990ms;
      }
      sampler_.read(tick, Clock::now() + std::min<Duration>(period / 2, 500ms));
      frame_ = sampler_.frame(tick);
      servers_.annotate(frame_);
      const double time = now();
      std::vector<Point> gpus;
      emit_gpu_points(time, [&](const Point& point) { sink_(gpus.emplace_back(point)); }, false);
      points_.emit_host_points(frame_, time, sink_);
      std::ranges::copy(gpus, std::back_inserter(counters_.gpus));
      if (reads_job) {
        counters_.holdings = reader_.holdings(frame_);
        counters_.may_use_other_gpus = may_use_other_gpus();
        inspector_.update({time, reader_.processes(), std::move(gpus), std::exchange(counters_, {})});
      }
      after_each_tick();
    }
    finish();
    return notes_on(watch_, reader_, frame_);
  }

 private:
  // Unix seconds, counted on the monotonic clock, so that setting the system's clock leaves no jump in the recording.
  [[nodiscard]] double now() const { return unix_start_ + to_seconds(Clock::now() - start_); }

  // In a container it can stay unknown which GPU is the job's. Then any that is not idle may be.
  [[nodiscard]] bool may_use_other_gpus() const {
    const auto is_idle = [](const Gpu& gpu) { return gpu.readings.get(Field::gpu_util) == 0; };
    return reader_.gpus().empty() && reader_.has_opened_a_gpu() &&
           (frame_.gpus.empty() || !std::ranges::all_of(frame_.gpus, is_idle));
  }

  void sample_between_ticks() {
    reader_.sample_threads();
    inspector_.sample_between_updates();
    xids_.read_kernel_log();
    next_sample_ = Clock::now() + std::chrono::microseconds(std::uniform_int_distribution(20000, 380000)(random_));
  }

  // Samples the job until `tick`. Returns false if the job ends first.
  bool await_tick(TimePoint tick) {
    JobProfiler& profiler = inspector_.profiler();
    for (;;) {
      const TimePoint next = std::min(next_sample_, profiler.stacks().next_sample());
      if (next >= tick || Clock::now() >= tick) {
        break;
      }
      if (job_.await_end(next)) {
        return false;
      }
      if (next == next_sample_) {
        sample_between_ticks();
      } else {
        profiler.sample();
      }
    }
    return !job_.await_end(tick);
  }

  void emit_job_point(Point point, std::optional<int> exit_status) {
    point.values.set(Signal::steps, job_.steps());
    point.values.set(Signal::exit_status, exit_status);
    sink_(point);
  }

  // The readings of the job's GPUs go to `readings`, and their Xids to the sink.
  void emit_gpu_points(double time, const PointSink& readings, bool job_has_failed) {
    xids_.add_from_nvml(frame_);
    reader_.find_gpus(frame_);
    xids_.claim_gpus(frame_, job_has_failed);
    for (const Gpu& gpu : frame_.gpus) {
      if (!gpu.index) {
        continue;
      }
      const auto used = reader_.gpus().find(*gpu.index);
      if (used == reader_.gpus().end()) {
        continue;
      }
      EntityPointer& entity = gpu_entities_[used->first];
      const PointSink note_entity = [&](const Point& point) {
        if (point.entity->name == std::to_string(used->first)) {
          entity = point.entity;
        }
        readings(point);
      };
      points_.emit_gpu_points({}, gpu, watch_.name, time, note_entity, &used->second);
      if (entity) {
        emit_xids(entity, xids_.remove_codes(gpu, used->second), time);
      }
    }
  }

  // A point holds one Xid code, and an Xid counts when the signal changes to its code. So we send a point with 0, and
  // then one point for each code.
  void emit_xids(const EntityPointer& gpu, std::vector<unsigned> codes, double time) {
    if (codes.empty()) {
      return;
    }
    codes.insert(codes.begin(), 0);
    for (const unsigned code : codes) {
      time += 0.001;
      Point point{time, gpu};
      point.values[Signal::last_xid] = code;
      sink_(point);
    }
    last_xid_time_ = std::max(last_xid_time_, time);
  }

  [[nodiscard]] bool may_have_nvidia_gpus() const {
    const auto source = std::ranges::find(frame_.sources, "nvidia", &SourceStatus::name);
    return source == frame_.sources.end() || source->state != SourceState::absent;
  }

  void finish() {
    // The driver can report a fault just after the process has died of it.
    constexpr Duration kLatestXid = 200ms;
    constexpr Duration kLongestLastRead = 2s;
    const double end = now();
    const bool has_failed = job_.exit_status().value_or(0) != 0;
    xids_.read_kernel_log();
    if (has_failed && may_have_nvidia_gpus()) {
      std::this_thread::sleep_for(kLatestXid);
    }
    if (has_failed || !xids_.empty() || !reader_.gpus().empty() || !watch_.gpus.empty()) {
      // A tick far in the future makes every source read. The readings are no longer the job's, so we keep only the
      // Xids.
      sampler_.read(Clock::now() + 1min, Clock::now() + kLongestLastRead);
      frame_ = sampler_.frame(Clock::now());
      emit_gpu_points(end, [](const Point& /*reading*/) {}, has_failed);
    }
    Point last = reader_.read(now());
    last.time = std::max(end, last_xid_time_);
    job_.await_output();
    emit_job_point(std::move(last), job_.exit_status());
  }

  const JobWatchSettings& watch_;
  const JobLink& job_;
  JobInspector& inspector_;
  const PointSink& sink_;
  const TimePoint start_ = Clock::now();
  const double unix_start_ = unix_seconds();
  Sampler sampler_;
  ServerWatch servers_;
  JobReader reader_;
  JobXids xids_;
  FramePoints points_;
  Frame frame_;
  StackProfiler::Counters counters_;                // since the inspector's last update
  std::map<unsigned, EntityPointer> gpu_entities_;  // by index
  double last_xid_time_ = 0;
  std::minstd_rand random_;
  TimePoint next_sample_ = start_;
};

}  // namespace

KernelLogReader open_kernel_log(const JobWatchSettings& watch) {
  KernelLogReader log{Folder(watch.sampling.root)};
  Poll backlog;
  (void)log.read(backlog);
  return log;
}

std::vector<std::string> watch_job(const JobWatchSettings& watch, const JobLink& job, KernelLogReader& kernel_log,
                                   JobInspector& inspector, const PointSink& sink,
                                   const std::function<void()>& after_each_tick) {
  return JobWatcher(watch, job, kernel_log, inspector, sink).run(after_each_tick);
}

}  // namespace gpusleuth
