#include "doctor/rdma_network.hpp"

#include <algorithm>
#include <cmath>

namespace gpusleuth::doctor {

namespace {

// A card may sit in a slot that is too slow for its port. Where that is a fault, it is a finding of its own.
double usable_rate(const Facts& facts, const RdmaPort& port) {
  const double rate = port.rate.value_or(0);
  std::optional<double> slot;  // GB/s
  if (facts.was_tested && !facts.virtual_machine) {
    slot = narrowest_link(facts.pci, port.pci);
  }
  return std::min(rate, std::round(slot.value_or(rate) * 8));
}

RdmaNetwork describe_ports(std::span<const Facts> all) {
  RdmaNetwork network;
  for (const Facts& host : all) {
    // NCCL uses the fastest ports. The others serve storage and management.
    std::map<double, unsigned> at_rate;
    for (const RdmaPort& port : host.ports) {
      if (port.is_active() && port.rate) {
        ++at_rate[usable_rate(host, port)];
      }
    }
    if (!at_rate.empty() && at_rate.rbegin()->first > network.gigabits) {
      network.gigabits = at_rate.rbegin()->first;
      // A listing of one port may have been asked for by name.
      if (host.ports.size() > 1 || host.live_at) {
        network.nics = at_rate.rbegin()->second;
      } else {
        network.nics = std::nullopt;
      }
    }
  }
  return network;
}

}  // namespace

double one_way_gigabits(const RdmaTest& test) {
  const double gigabits = value_of(test.best).value_or(0);
  if (test.bidirectional) {
    return gigabits / 2;
  }
  return gigabits;
}

LinkRate link_rate(const Facts& facts, const RdmaTest& test) {
  constexpr std::array<double, 9> kStandardRates{10, 25, 40, 50, 56, 100, 200, 400, 800};
  // A measurement can pass the rate by a little, through loopback or rounding.
  constexpr double kOvershoot = 1.03;
  std::set<double> rates;
  for (const RdmaPort& port : facts.ports) {
    if (port.rate && (port.device == test.device || test.device.empty()) &&
        test.port.value_or(port.port) == port.port) {
      rates.insert(usable_rate(facts, port));
    }
  }
  if (rates.size() == 1) {
    return {*rates.begin(), true};
  }
  for (const double rate : kStandardRates) {
    if (rate * kOvershoot >= one_way_gigabits(test)) {
      return {rate, false};
    }
  }
  return {kStandardRates.back(), false};
}

RdmaNetwork describe_rdma_network(std::span<const Facts> all) {
  RdmaNetwork network = describe_ports(all);
  const bool stated = network.gigabits.has_value();
  const bool counted = network.nics.has_value();
  for (const Facts& host : all) {
    for (const RdmaTest& test : host.rdma_tests) {
      if (!test.gpu_memory) {
        double& best = network.best_from_host_memory[test.device];
        best = std::max(best, one_way_gigabits(test));
      }
      if (!stated && test.best && !test.loopback) {
        network.gigabits = std::max(network.gigabits.value_or(0), link_rate(host, test).gigabits);
      }
    }
    for (const NcclLog& log : host.nccl_logs) {
      // If NCCL uses fewer NICs than the node has, that is a fault, unless the user chose them.
      const bool were_chosen = host.was_tested && log.nics && host.app.variables.contains("NCCL_IB_HCA");
      if (were_chosen) {
        network.nics = log.nics;
      } else if (!counted) {
        network.nics = std::max(network.nics, log.nics);
      }
    }
  }
  return network;
}

}  // namespace gpusleuth::doctor
