#pragma once

#include "sources/job/process_tree.hpp"

namespace gpusleuth {

// Returns the paths of the files that a process has open, given its folder in /proc. `readable` leaves out those that
// are open only for writing.
std::vector<std::string> open_paths(const Folder& process, bool readable);

// Where a job's data lies, and who else uses that disk. It touches no file of the job's, which a dead mount would
// make hang.
class JobStorage {
 public:
  explicit JobStorage(Folder root) : root_(std::move(root)) {}

  // Updates the three members below. Call it while the job waits for I/O. `job_bytes` is what it moves in a second.
  void read(const ProcessTree& tree, double now, double job_bytes);

  std::string mount;       // the mount point of the job's data; empty until it is known
  std::string disk;        // behind that mount, as /proc/diskstats names it
  std::string competitor;  // describes another process that loads that disk; empty if none does

 private:
  using Place = std::pair<std::string, std::string>;  // a mount point, and its disk

  [[nodiscard]] std::set<Place> places_of(unsigned pid, bool readable) const;
  void find_competitor(const ProcessTree& tree, double now, double job_bytes);

  Folder root_;
  std::map<Place, double> votes_;
  std::map<unsigned, double> moved_;  // bytes read and written so far, by process outside the job
  double moved_at_ = kUnknown;
  unsigned competitor_pid_ = 0;
};

}  // namespace gpusleuth
