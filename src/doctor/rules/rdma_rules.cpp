// Rules about InfiniBand and RoCE ports, and about what perftest measured on them.

#include <algorithm>
#include <bit>

#include "base/text.hpp"
#include "doctor/host_check.hpp"
#include "doctor/rdma_network.hpp"

namespace gpusleuth::doctor {
namespace {

using Ports = std::vector<const RdmaPort*>;

bool is_beside_a_gpu(const Facts& facts, const std::optional<PciAddress>& address) {
  if (!address || !facts.pci.contains(*address)) {
    return false;
  }
  const PciDevice& nic = facts.pci.at(*address);
  return std::ranges::any_of(facts.pci, [&](const auto& entry) {
    return entry.second.is_gpu() && !switch_ports_between(facts.pci, entry.second, nic).empty();
  });
}

// The ports that probably serve the same purpose as `port`, itself included. They have the same model of card, number
// of ports and link layer, and either all or none of them share a PCIe switch with a GPU.
Ports siblings_of(const Facts& facts, const RdmaPort& port) {
  const auto ports_on_card = [&](const RdmaPort& one) -> std::ptrdiff_t {
    if (one.card.empty()) {
      return 1;
    }
    return std::ranges::count(facts.ports, one.card, &RdmaPort::card);
  };
  const auto on_card = ports_on_card(port);
  const bool beside_a_gpu = is_beside_a_gpu(facts, port.pci);
  Ports siblings;
  for (const RdmaPort& other : facts.ports) {
    if (!other.state.empty() && other.type == port.type && other.link_layer == port.link_layer &&
        ports_on_card(other) == on_card && is_beside_a_gpu(facts, other.pci) == beside_a_gpu) {
      siblings.push_back(&other);
    }
  }
  return siblings;
}

// Whether a port seems to be missing from a set. Nodes are cabled with 1, 2, 4 or 8 ports to a network, so if that many
// are good, the others are probably spare.
bool is_broken_set(size_t good, size_t all) { return good * 2 > all && !std::has_single_bit(good); }

std::string describe_inactive_port(const RdmaPort& port) {
  if (port.state != "DOWN") {
    return "its link is up, but no subnet manager has configured it";
  }
  if (port.physical_state.empty()) {
    return "it is down";
  }
  return fmt::format("it is down ({})", lower_case(port.physical_state));
}

// Many nodes have spare ports, so a port that is down is an alarm only if there is a sign that it is needed.
void judge_down(HostCheck& node, const RdmaPort& port, const Ports& siblings) {
  // Nobody buys so many cards to leave them all without a cable.
  constexpr size_t kFewestOfAFabric = 4;
  const auto active = static_cast<size_t>(std::ranges::count_if(siblings, &RdmaPort::is_active));
  const bool none_active = std::ranges::none_of(node.facts.ports, &RdmaPort::is_active);
  const bool unmanaged = port.state != "DOWN";
  Finding& finding =
      node.report(Id::rdma_port_down, warning, subject_of(port), describe_inactive_port(port), {port.from});
  if (unmanaged) {
    finding.action =
        "Start a subnet manager (opensm, or the one in the switch). If one is running, find out why it does not reach "
        "this port.";
  }
  if (node.just_booted()) {
    downgrade_to_info(finding, Remedy::watch, kJustBooted);
  } else if (port.has_carried_traffic && port.physical_state != "DISABLED") {
    finding.summary += ", and it has carried traffic since the boot";
    finding.severity = critical;
  } else if (is_broken_set(active, siblings.size())) {
    finding.summary += fmt::format(", while {} similar ports are active", active);
  } else if (none_active && siblings.size() >= kFewestOfAFabric && port.link_layer == "InfiniBand") {
    finding.summary += ", like every other port";
  } else if (!unmanaged && !(none_active && !node.is_live())) {
    downgrade_to_info(finding, Remedy::none, "It seems to be unused. If it should be up, check its cable.");
  }
}

void judge_rate(HostCheck& node, const RdmaPort& port, const Ports& siblings) {
  std::map<double, size_t> at_rate;
  for (const RdmaPort* other : siblings) {
    if (other->is_active() && other->rate) {
      ++at_rate[*other->rate];
    }
  }
  if (!port.rate || port.type.empty() || at_rate.empty()) {
    return;
  }
  node.checked(Layer::rdma, "rates");
  const auto [best, count] = *at_rate.rbegin();
  if (*port.rate < best) {
    Finding& finding = node.report(Id::rdma_rate_degraded, warning, subject_of(port),
                                   fmt::format("it runs at {:g} Gb/s, compared with {:g} Gb/s on {}", *port.rate, best,
                                               counted(static_cast<double>(count), "similar port")),
                                   {port.rate_from});
    if (!is_broken_set(count, siblings.size()) && *port.rate * 8 > best) {
      downgrade_to_info(finding, Remedy::none, "It seems to serve another network. If not, check its cable.");
    }
  }
}

// A card whose driver failed has no port that could be down.
void judge_portless_cards(HostCheck& node) {
  const Facts& facts = node.facts;
  std::vector<const PciDevice*> portless;
  size_t cards = 0;
  for (const auto& [address, device] : facts.pci) {
    if (device.role == PciDevice::Role::rdma_nic && address.function == 0 && device.driver != "vfio-pci" &&
        is_beside_a_gpu(facts, address)) {
      ++cards;
      if (std::ranges::count(facts.ports, std::optional(address), &RdmaPort::pci) == 0) {
        portless.push_back(&device);
      }
    }
  }
  for (const PciDevice* card : portless) {
    if (node.is_live() && !facts.confined && !node.just_booted() && is_broken_set(cards - portless.size(), cards)) {
      node.report(Id::rdma_port_down, warning, node.device_subject(*card),
                  "it has no RDMA device, while the other GPUs' NICs do", {card->from})
          .action = "Read what the kernel log says of its driver and firmware.";
    }
  }
}

void judge_failure(HostCheck& node, const RdmaTest& test, const Subject& subject, const Evidence& failure) {
  if (test.failed_in_transfer) {
    node.report(Id::rdma_link_errors, warning, subject, "a transfer of the test failed", {failure}).action =
        "Check that both ends use the same GID index and MTU, then the cable and the switch.";
  } else if (test.gpu_memory) {
    node.report(Id::gdr_disabled, warning, {}, "the NIC cannot register GPU memory", {failure});
  } else {
    node.report(Id::app_memlock_low, warning, {}, "memory could not be registered for RDMA", {failure});
  }
}

// "ib_write_bw reaches 180 Gb/s from GPU memory".
std::string describe_rdma_result(const RdmaTest& test) {
  std::string words = fmt::format("ib_write_bw reaches {:.0f} Gb/s", one_way_gigabits(test));
  if (test.gpu_memory) {
    words += " from GPU memory";
  }
  return words;
}

// Similar NICs are within a few percent of each other.
void judge_among_siblings(HostCheck& node, const RdmaTest& test, const Subject& subject, double rate) {
  constexpr double kLowShare = 0.88;
  if (!node.facts.was_tested) {
    return;
  }
  std::vector<double> like;
  for (const RdmaTest& other : node.facts.rdma_tests) {
    if (other.best && other.gpu_memory == test.gpu_memory && other.loopback == test.loopback &&
        link_rate(node.facts, other).gigabits == rate) {
      like.push_back(std::min(one_way_gigabits(other), rate));
    }
  }
  if (test.best && like.size() > 2 && one_way_gigabits(test) < kLowShare * median(like)) {
    Finding& finding = node.report(
        Id::rdma_low_bandwidth, warning, subject,
        fmt::format("{}, compared with {:.0f} Gb/s on the other NICs", describe_rdma_result(test), median(like)),
        {test.best->from});
    if (test.gpu_memory) {
      finding.layer = Layer::gdr;
      finding.variant = "gpu_memory";
    }
  }
}

void judge_test(HostCheck& node, const RdmaTest& test, const RdmaNetwork& network) {
  constexpr double kLowShare = 0.8;
  constexpr double kVeryLowShare = 0.5;
  const auto port = std::ranges::find(node.facts.ports, test.device, &RdmaPort::device);
  const Subject subject = node.nic_subject(test.place());
  if (test.failure) {
    judge_failure(node, test, subject, *test.failure);
  }
  if (!test.best || test.largest_bytes < RdmaTest::kSmallestUsefulMessage) {
    node.not_checked(Layer::rdma, "ib_write_bw needs messages of 64 KiB or more");
    return;
  }
  const double measured = one_way_gigabits(test);
  const LinkRate rate = link_rate(node.facts, test);
  const auto from_host = network.best_from_host_memory.find(test.device);
  const bool host_memory_is_fine =
      from_host != network.best_from_host_memory.end() && from_host->second >= kLowShare * rate.gigabits;
  // Through loopback the PCIe link is the limit, and may pass the port's rate.
  if (measured >= kLowShare * rate.gigabits || (test.loopback && !rate.stated)) {
    judge_among_siblings(node, test, subject, rate.gigabits);
    node.checked(Layer::rdma, kBandwidthIsFine);
    if (test.gpu_memory) {
      node.checked(Layer::gdr, kBandwidthIsFine);
    }
    return;
  }
  std::string summary = fmt::format("{} on a link of {:g} Gb/s", describe_rdma_result(test), rate.gigabits);
  if (!rate.stated) {
    summary += " or more";
  }
  const bool is_severe = rate.stated && measured < kVeryLowShare * rate.gigabits;
  Finding& finding =
      node.report(Id::rdma_low_bandwidth, critical_if(is_severe), subject, std::move(summary), {test.best->from});
  if (port != node.facts.ports.end() && port->rate) {
    finding.evidence.push_back(port->rate_from);
  }
  if (node.facts.was_tested && !test.loopback) {
    finding.action += " The peer may be the slow end, so also try another peer.";
  }
  if (test.gpu_memory && host_memory_is_fine) {
    finding.layer = Layer::gdr;
    finding.variant = "gpu_memory";
    finding.action =
        "From host memory it is fast. Check that the GPU and the NIC share a PCIe switch, and check the ACS setting of "
        "that switch.";
  }
}

}  // namespace

void judge_rdma(HostCheck& node, const RdmaNetwork& network) {
  size_t active = 0;
  for (const RdmaPort& port : node.facts.ports) {
    if (port.state.empty()) {
      node.not_checked(Layer::rdma, "the listing does not give every port's state");
      continue;
    }
    const Ports siblings = siblings_of(node.facts, port);
    if (port.is_active()) {
      ++active;
      judge_rate(node, port, siblings);
      judge_counters(node, port.errors, subject_of(port));
    } else {
      judge_down(node, port, siblings);
    }
  }
  judge_portless_cards(node);
  if (active > 0) {
    node.checked(Layer::rdma, counted(static_cast<double>(active), "active port"));
  }
  for (const RdmaTest& test : node.facts.rdma_tests) {
    judge_test(node, test, network);
  }
}

}  // namespace gpusleuth::doctor
