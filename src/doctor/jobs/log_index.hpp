#pragma once

#include <map>
#include <set>

#include "doctor/jobs/log_incidents.hpp"

namespace gpusleuth::doctor {

// The log's path without its extension. A job's standard output and standard error differ only in that.
std::string stem_of(const JobLog& log);

// Which jobs have a file that says that they finished, and which runs of torchrun have an attempt that worked.
class LogIndex {
 public:
  explicit LogIndex(const JobFacts& jobs);

  // What the other files of the same job show.
  [[nodiscard]] OtherLogs beside(const JobLog& log) const;

  // Whether there is a job's own output, and not only the kernel's lines.
  [[nodiscard]] bool has_own_output() const { return has_own_output_; }

 private:
  struct Attempts {
    std::optional<unsigned> last_failed;
    std::optional<unsigned> last_working;
  };

  std::set<std::string> finished_;
  std::map<std::string, Attempts> attempts_;  // by run
  bool has_own_output_ = false;
};

}  // namespace gpusleuth::doctor
