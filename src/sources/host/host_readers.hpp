#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"
#include "model/readings/metric.hpp"

// The readers of the host's sources. Each reads files under `root`, which is "/" or a test's small tree, and appends
// samples. An error with the code ENOENT says that the host lacks the thing, which is no fault. A reader may block.
// agent/sampling/source_list.cpp lists them, with how often each is read.
namespace gpusleuth {

Status read_cpu(const Folder& root, Samples& samples);
Status read_memory(const Folder& root, Samples& samples);
Status read_pressure(const Folder& root, Samples& samples);
Status read_disk_traffic(const Folder& root, Samples& samples);
Status read_network_traffic(const Folder& root, Samples& samples);
Status read_network_links(const Folder& root, Samples& samples);
Status read_nfs(const Folder& root, Samples& samples);

// Reads what `lsblk -d` shows, and where each disk is mounted.
Status read_block_devices(const Folder& root, Samples& samples);

// Reads the limits and usage of cgroups, of version 1 or 2. Paths are as in /proc/PID/cgroup. With none, the agent's
// own cgroup is read.
Status read_cgroups(const Folder& root, const std::vector<std::string>& paths, Samples& samples);

// Reads the cgroup of one process. It adds nothing if the process or its cgroup cannot be seen.
void read_cgroup_of(const Folder& root, unsigned pid, Samples& samples);

// Reads each InfiniBand or RoCE port. A port's samples follow its rdma_port_info.
Status read_rdma(const Folder& root, Samples& samples);

// Returns the name of the port's network interface, or an empty text if that is not known. Both arguments are folders
// under sys/class/infiniband.
std::string interface_of_rdma_port(const Folder& device, const Folder& port);

}  // namespace gpusleuth
