#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/readings/metric.hpp"

namespace gpusleuth {

// One line of /proc/PID/mountinfo, with its paths unescaped.
struct Mount {
  std::string number;  // "major:minor"
  std::string root;    // the folder of the file system that is mounted
  std::string mountpoint;
  std::string type;
  std::string source;
};

std::vector<Mount> parse_mountinfo(std::string_view text);

// Adds the NFS mounts of /proc/PID/mountstats. An export mounted twice shares its counters, and is added once.
void parse_mountstats(std::string_view text, Samples& samples);

}  // namespace gpusleuth
