#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpusleuth {

// /proc/PID/cgroup as the path for each v1 controller, and v2's path under the empty name.
std::map<std::string, std::string, std::less<>> parse_cgroup_membership(std::string_view text);

// How many CPUs a list such as "0-3,8" holds.
std::optional<double> count_cpu_list(std::string_view text);

// v2's cpu.max in cores; nothing for "max".
std::optional<double> parse_cpu_max(std::string_view text);

// A memory limit; nothing for v2's "max" and for the huge number by which v1 says the same.
std::optional<double> parse_memory_limit(std::string_view text);

struct DeviceLine {
  std::string_view number;  // "major:minor"
  std::string_view rest;
};

// The lines of io.stat, io.max and blkio.* that concern one device.
std::vector<DeviceLine> parse_device_lines(std::string_view text);

}  // namespace gpusleuth
