#pragma once

#include <functional>
#include <string_view>

#include "base/error.hpp"
#include "model/readings/metric.hpp"

// The host's counters. Each function appends the samples of one file of /proc, in seconds and bytes. It fails if the
// file lacks what every kernel has, and then `samples` may hold a part. The caller adds the file's name to the error.
namespace gpusleuth {

Status parse_proc_stat(std::string_view text, Samples& samples);
Status parse_loadavg(std::string_view text, Samples& samples);
Status parse_meminfo(std::string_view text, Samples& samples);
Status parse_vmstat(std::string_view text, Samples& samples);
Status parse_net_dev(std::string_view text, Samples& samples);

// Leaves out devices that have never been used, and those that `wanted` rejects.
Status parse_diskstats(std::string_view text, const std::function<bool(std::string_view)>& wanted, Samples& samples);

// One line of pressure stall information.
struct Pressure {
  std::string_view tasks;                 // "some" or "full"
  std::optional<double> stalled_seconds;  // in all, since boot
  std::optional<double> recent_ratio;     // of the last 10 s, from 0 to 1
};

// Reads a file of /proc/pressure, or a cgroup's *.pressure.
std::vector<Pressure> parse_pressure(std::string_view text);

}  // namespace gpusleuth
