#pragma once

#include <span>

#include "model/reports/report.hpp"

namespace gpusleuth {

// A host's GPUs and NICs as a tree under its CPUs, with the links between GPUs, and what is wrong with each part.
struct TopologyPicture {
  // The most severe warning or critical finding of a part, or null if it has none.
  using Fault = const Finding*;

  struct Device {
    std::string name;
    std::optional<unsigned> gpu;  // its index; absent for a NIC
    std::string numa_node;        // empty where that is not known
    std::optional<size_t> hub;    // the same for those behind one PCIe switch
    std::string uplink;           // its PCIe link, as in "Gen5 x16"
    std::string outlet;           // its links to other GPUs, as in "18/18 links", or a port's rate
    bool is_linked = false;       // to other GPUs, or to a network
    std::vector<unsigned> peers;  // the GPUs to which it has a direct link
    Fault own_fault = nullptr;
    Fault uplink_fault = nullptr;
    Fault outlet_fault = nullptr;
  };

  std::string_view link_name = "NVLink";
  bool has_tree = false;  // if false, we do not know which CPU or switch the devices are under
  std::vector<Device> devices;
};

// The result points into `findings`, which must outlive it.
TopologyPicture picture_of(const Facts& facts, std::span<const Finding> findings);

}  // namespace gpusleuth
