#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"

namespace gpusleuth {

// What /proc/PID/stat says of a process or a thread.
struct ProcessStat {
  std::string name;               // which the kernel cuts to 15 characters
  char state = 0;                 // R, S, D, Z and so on
  unsigned parent = 0;            // its process id
  double major_faults = 0;        // including those of the children that it has reaped
  double cpu_seconds = 0;         // user and system time
  double reaped_cpu_seconds = 0;  // of the children that it has reaped
  double started = 0;             // seconds after the boot
};

// `process` is a folder such as /proc/PID or /proc/PID/task/TID. Absent if the process is gone.
std::optional<ProcessStat> read_process_stat(const Folder& process);

}  // namespace gpusleuth
