#pragma once

#include <string_view>

#include "model/billing/tenant.hpp"

namespace gpusleuth {

// The Slurm job, pod and container in /proc/PID/cgroup, v1 or v2, even as seen from another cgroup namespace.
ProcessOwner parse_process_cgroup(std::string_view text);

// Takes the names from one in the kubelet's /var/log/containers, if that is the owner's container.
bool take_container_log_name(std::string_view file, ProcessOwner& owner);

}  // namespace gpusleuth
