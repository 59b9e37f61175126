#pragma once

#include <span>

#include "model/reports/report.hpp"

namespace gpusleuth {

// A host's GPUs and NICs as a tree under its CPUs, with the links between GPUs, and what is wrong with each part.
struct TopologyPicture {
  // The gravest warning or critical finding of a part.
  using Fault = const Finding*;

  struct Device {
    std::string name;
    std::optional<unsigned> gpu;
    std::string numa_node;      // empty where that is not known
    std::optional<size_t> hub;  // the same for those behind one PCIe switch
    std::string uplink;         // "Gen5 x16"
    std::string outlet;         // "18 of 18 links", or a port's rate
    bool is_linked = false;     // to other GPUs, or to a network
    std::vector<unsigned> peers;
    Fault own_fault = nullptr;
    Fault uplink_fault = nullptr;
    Fault outlet_fault = nullptr;
  };

  std::string_view link_name = "NVLink";
  bool has_tree = false;  // else it is not known where the devices hang
  std::vector<Device> devices;
};

// It points into the findings.
TopologyPicture picture_of(const Facts& facts, std::span<const Finding> findings);

}  // namespace gpusleuth
