#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"

namespace gpusleuth {

// The file `stat` of a process or a thread in /proc.
struct ProcessStat {
  std::string name;
  char state = 0;  // R, S, D, Z and so on
  unsigned parent = 0;
  double major_faults = 0;  // with those of the children that it has reaped
  double cpu_seconds = 0;
  double reaped_cpu_seconds = 0;
  double started = 0;  // seconds after the boot
};

// Absent if the process is gone.
std::optional<ProcessStat> read_process_stat(const Folder& process);

}  // namespace gpusleuth
