#pragma once

#include <optional>

#include "base/files.hpp"
#include "model/facts/facts.hpp"

// What a live node shows without its GPU driver. Any of it may block on sick hardware, and none changes anything.
namespace gpusleuth {

// The kernel, NUMA, the PCI tree, RDMA ports and Fabric Manager.
Facts read_node_facts(const Folder& root);

// GPUs, NICs, NVSwitches and the bridges above them.
PciTree read_pci_tree(const Folder& root);

// Whether /proc has the host's processes. The driver gives the host's process ids, which in a container with its own
// mean other processes.
bool sees_host_processes(const Folder& root);

// Adds the environment and limits of a process, or our own without a `pid`. Fails if the process does not exist.
Status read_process_setting(const Folder& root, std::optional<unsigned> pid, Facts& facts);

// When the machine booted, in Unix seconds.
double boot_time(const Folder& root);

}  // namespace gpusleuth
