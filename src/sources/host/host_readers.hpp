#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"
#include "model/readings/metric.hpp"

// Each reads one aspect of the host. An error with the code ENOENT says that the host lacks it.
namespace gpusleuth {

Status read_cpu(const Folder& root, Samples& samples);
Status read_memory(const Folder& root, Samples& samples);
Status read_pressure(const Folder& root, Samples& samples);
Status read_disk_traffic(const Folder& root, Samples& samples);
Status read_network_traffic(const Folder& root, Samples& samples);
Status read_network_links(const Folder& root, Samples& samples);
Status read_nfs(const Folder& root, Samples& samples);

// What lsblk -d shows.
Status read_block_devices(const Folder& root, Samples& samples);

// Paths are as in /proc/PID/cgroup. With none, the agent's own cgroup is read.
Status read_cgroups(const Folder& root, const std::vector<std::string>& paths, Samples& samples);

void read_cgroup_of(const Folder& root, unsigned pid, Samples& samples);

Status read_rdma(const Folder& root, Samples& samples);

// The name of its network interface; empty if that is not known. Both are folders under sys/class/infiniband.
std::string interface_of_rdma_port(const Folder& device, const Folder& port);

}  // namespace gpusleuth
