#pragma once

#include <string>
#include <utility>

#include "base/files.hpp"
#include "model/series.hpp"

namespace gpusleuth {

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
