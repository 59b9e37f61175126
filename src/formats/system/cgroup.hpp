#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpusleuth {

// Reads /proc/PID/cgroup. Returns the path for each v1 controller, and v2's path under the empty name.
std::map<std::string, std::string, std::less<>> parse_cgroup_membership(std::string_view text);

// Counts the CPUs in a list such as "0-3,8". Absent if the list is empty or malformed.
std::optional<double> count_cpu_list(std::string_view text);

// Reads v2's cpu.max as a number of cores. Absent for "max", which means no limit.
std::optional<double> parse_cpu_max(std::string_view text);

// Reads a memory limit in bytes. Absent if there is none, which v2 writes as "max" and v1 as a huge number.
std::optional<double> parse_memory_limit(std::string_view text);

struct DeviceLine {
  std::string_view number;  // "major:minor"
  std::string_view rest;
};

// Returns the lines of io.stat, io.max or blkio.* that are about a single device. They point into `text`.
std::vector<DeviceLine> parse_device_lines(std::string_view text);

}  // namespace gpusleuth
