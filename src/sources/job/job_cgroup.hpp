#pragma once

#include <string>
#include <utility>

#include "base/files.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth {

// How many processes the kernel has killed for lack of memory in this process's cgroup; absent if it does not tell.
std::optional<double> count_oom_kills(const Folder& root, unsigned pid);

// What a job may use, and how often its cgroup holds it back.
class JobCgroup {
 public:
  explicit JobCgroup(Folder root) : root_(std::move(root)) {}

  // Adds to `values` for one of the job's processes, `seconds` after the last call. Returns the cap on reading from
  // `disk` in words, or nothing.
  std::string read(unsigned pid, double seconds, const std::string& disk, Values& values);

 private:
  struct Counts {
    std::string membership;
    double periods = kUnknown;
    double throttled_periods = kUnknown;
    double limit_hits = kUnknown;
  };

  void take_counts(const Counts& counts, double seconds, Values& values);

  Folder root_;
  Counts counts_;
};

}  // namespace gpusleuth
