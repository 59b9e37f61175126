#pragma once

#include <functional>
#include <string_view>

#include "base/error.hpp"
#include "model/readings/metric.hpp"

// The host's counters. Each function adds what one file of /proc holds.
namespace gpusleuth {

Status parse_proc_stat(std::string_view text, Samples& samples);
Status parse_loadavg(std::string_view text, Samples& samples);
Status parse_meminfo(std::string_view text, Samples& samples);
Status parse_vmstat(std::string_view text, Samples& samples);
Status parse_net_dev(std::string_view text, Samples& samples);

// Leaves out devices that have never been used, and those that `wanted` rejects.
Status parse_diskstats(std::string_view text, const std::function<bool(std::string_view)>& wanted, Samples& samples);

struct Pressure {
  std::string_view tasks;  // "some" or "full"
  std::optional<double> stalled_seconds;
  std::optional<double> recent_ratio;
};

// Also a cgroup's *.pressure.
std::vector<Pressure> parse_pressure(std::string_view text);

}  // namespace gpusleuth
