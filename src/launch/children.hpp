#pragma once

#include <sys/types.h>

#include <map>
#include <optional>

namespace gpusleuth {

// The launcher's child processes: those that it starts, and the job's orphans. It adopts the orphans so that it stays
// an ancestor of every process of the job, which it needs to read their memory. Use it from one thread. Nothing else in
// the process may wait for a child.
class Children {
 public:
  // Makes this process a subreaper, so that orphans among its descendants become its children.
  Children();

  // Forks, and returns what fork() returns. The child's wait status is kept when it ends.
  pid_t start();

  // Reaps every child that has ended, without blocking. Returns the wait status of `pid`, which must come from start(),
  // or nothing while it still runs.
  std::optional<int> status_of(pid_t pid);

 private:
  std::map<pid_t, std::optional<int>> started_;
};

}  // namespace gpusleuth
