#pragma once

// The tasks of one srun, and a job that is requeued, all run the same command line. Each gets files of its own: where
// job.db is taken, job.1.db, job.2.db and so on.

#include <functional>
#include <string>

#include "base/system/fd.hpp"

namespace gpusleuth {

// Whether a numbered name may be used.
using NameFilter = std::function<bool(const std::string&)>;

// Creates an empty file under the first name that does not exist yet, and returns that name. If no file can be created,
// it returns the name that failed, and leaves it to the writer to report the error.
std::string reserve_new_file(const std::string& wanted, const NameFilter& is_allowed);

// Reserves, for as long as it lives, the first name that no other running task has reserved. The file of a task that
// has ended may be replaced. If `wanted` is empty, so is path().
class ReservedFileName {
 public:
  ReservedFileName(const std::string& wanted, const NameFilter& is_allowed);
  ReservedFileName(const ReservedFileName&) = delete;
  ReservedFileName& operator=(const ReservedFileName&) = delete;
  ~ReservedFileName();

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  // False if another task holds the name. Where files cannot be locked, none does.
  bool try_lock();
  [[nodiscard]] std::string lock_path() const;

  std::string path_;
  Fd lock_;
};

}  // namespace gpusleuth
