#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "model/facts/facts.hpp"

// What the network between nodes can carry, as far as the facts tell.
namespace gpusleuth::doctor {

// The best result of the test in Gb/s in one direction, or 0 if it has none.
double one_way_gigabits(const RdmaTest& test);

// The speed of the link that a test ran on.
struct LinkRate {
  double gigabits = 0;  // Gb/s
  bool stated = false;  // if false, it is a guess: the lowest standard rate that could carry what was measured
};

LinkRate link_rate(const Facts& facts, const RdmaTest& test);

// The RDMA network between the nodes. It tells the rules what to expect of a test across nodes.
struct RdmaNetwork {
  std::optional<double> gigabits;                       // Gb/s of one NIC; absent if not known
  std::optional<unsigned> nics;                         // in one node; absent if not known
  std::map<std::string, double> best_from_host_memory;  // Gb/s, by the name of a device
};

// Describes it from the hosts' ports. Where those are not listed, it uses the results of tests and NCCL's logs.
RdmaNetwork describe_rdma_network(std::span<const Facts> all);

}  // namespace gpusleuth::doctor
