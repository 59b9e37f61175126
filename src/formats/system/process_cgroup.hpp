#pragma once

#include <string_view>

#include "model/billing/tenant.hpp"

namespace gpusleuth {

// Finds a process's Slurm job, pod and container in its /proc/PID/cgroup, v1 or v2. It also works from another cgroup
// namespace. Those that the process does not have are left empty.
ProcessOwner parse_process_cgroup(std::string_view text);

// `file` is a name in the kubelet's /var/log/containers. If it is the log of the owner's container, this sets the
// owner's pod and container from it, and returns true.
bool read_container_log_name(std::string_view file, ProcessOwner& owner);

}  // namespace gpusleuth
