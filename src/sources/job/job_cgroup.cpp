#include "sources/job/job_cgroup.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "formats/system/cgroup.hpp"
#include "formats/system/key_values.hpp"
#include "sources/host/host_readers.hpp"

namespace gpusleuth {

std::optional<double> count_oom_kills(const Folder& root, unsigned pid) {
  Samples samples;
  read_cgroup_of(root, pid, samples);
  for (const Sample& sample : samples) {
    if (sample.metric == Metric::cgroup_memory_events && sample.labels.back() == "oom_kill") {
      return sample.value;
    }
  }
  return std::nullopt;
}

std::string JobCgroup::read(unsigned pid, double seconds, const std::string& disk, Values& values) {
  Samples samples;
  read_cgroup_of(root_, pid, samples);
  const Folder process = root_ / "proc" / std::to_string(pid);
  const std::string status = process.text("status");
  double& cores = values[Signal::job_allowed_cores];
  double& memory = values[Signal::job_memory_limit];
  cores = count_cpu_list(find_value(status, "Cpus_allowed_list").value_or("")).value_or(kUnknown);
  // A launcher pins each rank to CPUs of its own.
  if (values[Signal::job_cores] > cores * 1.05) {
    cores = kUnknown;
  }
  memory = find_number(root_.start_of("proc/meminfo", 64), "MemTotal").value_or(kUnknown) / 1024;
  Counts counts{process.text("cgroup")};
  std::string cap;
  for (const Sample& sample : samples) {
    const bool reads_disk = sample.labels.back() == "read" && sample.labels.at(1) == disk;
    if (sample.metric == Metric::cgroup_cpu_limit || sample.metric == Metric::cgroup_cpus) {
      cores = std::fmin(cores, sample.value);
    } else if (sample.metric == Metric::cgroup_memory_limit || sample.metric == Metric::cgroup_memory_high) {
      memory = std::fmin(memory, sample.value / kBytesPerMib);
    } else if (sample.metric == Metric::cgroup_cpu_periods) {
      counts.periods = sample.value;
    } else if (sample.metric == Metric::cgroup_throttled_periods) {
      counts.throttled_periods = sample.value;
    } else if (sample.metric == Metric::cgroup_memory_events) {
      counts.limit_hits = std::fmax(counts.limit_hits, 0) + sample.value;
    } else if (sample.metric == Metric::cgroup_io_byte_limit && reads_disk) {
      cap = fmt::format("{:.3g} MB/s", sample.value / 1e6);
    } else if (sample.metric == Metric::cgroup_io_operation_limit && reads_disk) {
      cap = fmt::format("{:.0f} times a second", sample.value);
    }
  }
  add_rates(counts, seconds, values);
  return cap;
}

void JobCgroup::add_rates(const Counts& counts, double seconds, Values& values) {
  const Counts before = std::exchange(counts_, counts);
  // A job's processes may be in several cgroups, and the counts of two do not compare.
  if (before.membership != counts.membership) {
    return;
  }
  // A period counts only if the cgroup ran in it, and there are ten a second.
  if (const double throttled = counts.throttled_periods - before.throttled_periods; throttled >= 0) {
    values[Signal::job_throttled] = std::min(throttled / std::max(counts.periods - before.periods, 10 * seconds), 1.0);
  }
  if (const double hits = counts.limit_hits - before.limit_hits; hits >= 0) {
    values[Signal::job_limit_hits] = hits / seconds;
  }
}

}  // namespace gpusleuth
