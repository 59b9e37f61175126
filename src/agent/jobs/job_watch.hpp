#pragma once

#include "agent/jobs/job_inspector.hpp"
#include "agent/settings.hpp"
#include "launch/launcher.hpp"
#include "model/readings/series.hpp"
#include "sources/host/kernel_log_reader.hpp"

namespace gpusleuth {

struct JobWatch {
  SamplingSettings sampling;
  std::string name;
  bool was_running = false;
  std::vector<std::string> gpus;
  std::optional<Duration> duration;
};

// The kernel log, read up to now. Call it just before the job starts: what the log holds by then is not the job's.
KernelLogReader open_kernel_log(const JobWatch& watch);

// Gives the readings of the job, its GPUs and its host, until it ends or the duration has passed. Returns what a reader
// of the report should know. The job's last point has its exit status, if that is known. The inspector is
// called between the readings.
std::vector<std::string> watch_job(const JobWatch& watch, const JobLink& job, KernelLogReader& kernel_log,
                                   JobInspector& inspector, const PointSink& sink,
                                   const std::function<void()>& after_each_tick);

}  // namespace gpusleuth
