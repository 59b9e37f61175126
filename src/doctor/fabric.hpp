#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "model/facts/facts.hpp"

// What the network between nodes can carry, as far as the facts tell.
namespace gpusleuth::doctor {

// 0 for a test without a result.
double one_way_gigabits(const RdmaTest& test);

struct LinkRate {
  double gigabits = 0;
  bool stated = false;  // else it is the lowest standard rate that could have carried what was measured
};

LinkRate link_rate(const Facts& facts, const RdmaTest& test);

struct Fabric {
  std::optional<double> gigabits;                       // of one NIC
  std::optional<unsigned> nics;                         // in a node
  std::map<std::string, double> best_from_host_memory;  // Gb/s, by the name of a device
};

Fabric describe_fabric(std::span<const Facts> all);

}  // namespace gpusleuth::doctor
