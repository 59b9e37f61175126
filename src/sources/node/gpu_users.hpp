#pragma once

#include <map>
#include <mutex>

#include "base/files.hpp"
#include "model/facts/facts.hpp"
#include "model/reports/node_view.hpp"

// Who is behind the process ids that a driver gives. No command line is read for that.
namespace gpusleuth {

// The real user id of a folder of /proc. Absent if the process is gone.
std::optional<unsigned> read_process_user(const Folder& process);

// Adds when each process started, and which are ranks of one job.
void describe_gpu_users(const Folder& root, Facts& facts);

// Gives the program, user and job of a process. It is safe from any thread. It may wait for a directory server, so the
// sampling thread must not use it.
class ProcessNamer {
 public:
  explicit ProcessNamer(Folder root) : root_(std::move(root)) {}

  // Empty where the process cannot be seen.
  ProcessName name(unsigned pid);

 private:
  std::string user(unsigned uid);

  Folder root_;
  std::mutex mutex_;
  std::map<unsigned, std::string> users_;
};

}  // namespace gpusleuth
