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

  // Adds the limits and the throttling of this process's cgroup to `values`, `seconds` after the last call. Returns the
  // limit on reading from `disk`, such as "100 MB/s", or an empty text if there is none.
  std::string read(unsigned pid, double seconds, const std::string& disk, Values& values);

 private:
  struct Counts {
    std::string membership;
    double periods = kUnknown;
    double throttled_periods = kUnknown;
    double limit_hits = kUnknown;
  };

  void add_rates(const Counts& counts, double seconds, Values& values);

  Folder root_;
  Counts counts_;
};

}  // namespace gpusleuth
