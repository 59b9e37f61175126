#pragma once

// The tasks of one srun, and a job that is requeued, all run the same command line. Each gets files of its own: where
// job.db is taken, job.1.db, job.2.db and so on.

#include <functional>
#include <string>

#include "base/system/fd.hpp"

namespace gpusleuth {

// Whether a numbered name may be used.
using NameFilter = std::function<bool(const std::string&)>;

// Creates an empty file under the first name that does not exist, and gives that name. Where none can be created it
// gives `wanted` or the name that failed, and leaves the complaint to the writer.
std::string reserve_new_file(const std::string& wanted, const NameFilter& is_allowed);

// Holds the first name that no other running task holds. The file of a task that has ended is replaced.
class ReportName {
 public:
  ReportName(const std::string& wanted, const NameFilter& is_allowed);
  ReportName(const ReportName&) = delete;
  ReportName& operator=(const ReportName&) = delete;
  ~ReportName();

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  // False if another task holds the name. Where files cannot be locked, none does.
  bool try_lock();
  [[nodiscard]] std::string lock_path() const;

  std::string path_;
  Fd lock_;
};

}  // namespace gpusleuth
