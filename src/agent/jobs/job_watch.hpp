#pragma once

#include "agent/jobs/job_inspector.hpp"
#include "agent/settings.hpp"
#include "launch/launcher.hpp"
#include "model/readings/series.hpp"
#include "sources/host/kernel_log_reader.hpp"

namespace gpusleuth {

// How `run` watches its job.
struct JobWatchSettings {
  SamplingSettings sampling;
  std::string name;                  // of the job, for reports
  bool was_running = false;          // we attached to it with --pid
  std::vector<std::string> gpus;     // as --gpus names them; if empty, we find those that the job uses
  std::optional<Duration> duration;  // if absent, we watch until the job ends
};

// Opens the kernel log and skips what it holds so far, which cannot be about the job. Call it just before the job
// starts.
KernelLogReader open_kernel_log(const JobWatchSettings& watch);

// The watcher's main loop. It passes the readings of the job, its GPUs and its host to `sink`, and updates the
// inspector, until the job ends or the duration has passed. The job's last point has its exit status, if that is known.
// Returns caveats for the report.
std::vector<std::string> watch_job(const JobWatchSettings& watch, const JobLink& job, KernelLogReader& kernel_log,
                                   JobInspector& inspector, const PointSink& sink,
                                   const std::function<void()>& after_each_tick);

}  // namespace gpusleuth
