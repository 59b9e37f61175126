// InfiniBand and RoCE ports, and what perftest measured on them.

#include <algorithm>
#include <bit>

#include "base/text.hpp"
#include "doctor/case.hpp"
#include "doctor/fabric.hpp"

namespace gpusleuth::doctor {
namespace {

using Ports = std::vector<const RdmaPort*>;

bool is_beside_a_gpu(const Facts& facts, const std::optional<PciAddress>& address) {
  const auto nic = address ? facts.pci.find(*address) : facts.pci.end();
  return nic != facts.pci.end() && std::ranges::any_of(facts.pci, [&](const auto& entry) {
           return entry.second.is_gpu() && !switch_ports_between(facts.pci, entry.second, nic->second).empty();
         });
}

// Ports that are likely to have the same job: one model of card, with as many ports, on one kind of network, and all
// or none on a GPU's PCIe switch.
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

// Nodes are cabled with 1, 2, 4 or 8 ports to a network. Such a number is a whole set, and the others are spare.
bool is_broken_set(size_t good, size_t all) { return good * 2 > all && !std::has_single_bit(good); }

void judge_down(Case& node, const RdmaPort& port, const Ports& siblings) {
  // Nobody buys so many cards to leave them all without a cable.
  constexpr size_t kFewestOfAFabric = 4;
  const auto active = static_cast<size_t>(std::ranges::count_if(siblings, &RdmaPort::is_active));
  const bool none_active = std::ranges::none_of(node.facts.ports, &RdmaPort::is_active);
  const bool unmanaged = port.state != "DOWN";
  const std::string summary =
      unmanaged ? "its link is up, but no subnet manager has configured it"
                : fmt::format("it is down{}",
                              port.physical_state.empty() ? "" : fmt::format(" ({})", lower_case(port.physical_state)));
  Finding& finding = node.report(Id::rdma_port_down, warning, subject_of(port), summary, {port.from});
  if (unmanaged) {
    finding.action = "Start a subnet manager (opensm, or the switch's), or find why it does not reach this port.";
  }
  if (node.just_booted()) {
    excuse(finding, Remedy::watch, kJustBooted);
  } else if (port.has_carried_traffic && port.physical_state != "DISABLED") {
    finding.summary += ", and it has carried traffic since the boot";
    finding.severity = critical;
  } else if (is_broken_set(active, siblings.size())) {
    finding.summary += fmt::format(", while {} like it are active", active);
  } else if (none_active && siblings.size() >= kFewestOfAFabric && port.link_layer == "InfiniBand") {
    finding.summary += ", like every other port";
  } else if (!unmanaged && !(none_active && !node.is_live())) {
    excuse(finding, Remedy::none, "It seems to be unused. If it should be up, check its cable.");
  }
}

void judge_rate(Case& node, const RdmaPort& port, const Ports& siblings) {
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
                                   fmt::format("it runs at {:g} Gb/s, and {} like it at {:g}", *port.rate, count, best),
                                   {port.rate_from});
    if (!is_broken_set(count, siblings.size()) && *port.rate * 8 > best) {
      excuse(finding, Remedy::none, "It seems to serve another network. If not, check its cable.");
    }
  }
}

// A card whose driver failed has no port that could be down.
void judge_portless_cards(Case& node) {
  const Facts& facts = node.facts;
  std::vector<const PciDevice*> portless;
  size_t cards = 0;
  for (const auto& [address, device] : facts.pci) {
    if (device.role == PciDevice::Role::rdma_nic && address.function == 0 && device.driver != "vfio-pci" &&
        is_beside_a_gpu(facts, address)) {
      ++cards;
      portless.insert(portless.end(),
                      std::ranges::count(facts.ports, std::optional(address), &RdmaPort::pci) == 0 ? 1 : 0, &device);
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

void judge_failure(Case& node, const RdmaTest& test, const Subject& subject, const Evidence& failure) {
  if (test.failed_in_transfer) {
    node.report(Id::rdma_link_errors, warning, subject, "a transfer of the test failed", {failure}).action =
        "Check that both ends use the same GID index and MTU, then the cable and the switch.";
  } else if (test.gpu_memory) {
    node.report(Id::gdr_disabled, warning, {}, "the NIC cannot register GPU memory", {failure});
  } else {
    node.report(Id::app_memlock_low, warning, {}, "memory could not be registered for RDMA", {failure});
  }
}

// Like NICs are within a few percent of each other.
void judge_among_siblings(Case& node, const RdmaTest& test, const Subject& subject, double rate) {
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
    Finding& finding =
        node.report(Id::rdma_low_bandwidth, warning, subject,
                    fmt::format("ib_write_bw reaches {:.0f} Gb/s{}, against {:.0f} on the other NICs",
                                one_way_gigabits(test), test.gpu_memory ? " from GPU memory" : "", median(like)),
                    {test.best->from});
    finding.layer = test.gpu_memory ? Layer::gdr : Layer::rdma;
    finding.variant = test.gpu_memory ? "gpu_memory" : "";
  }
}

void judge_test(Case& node, const RdmaTest& test, const Fabric& fabric) {
  constexpr double kLowShare = 0.8;
  constexpr double kVeryLowShare = 0.5;
  const auto port = std::ranges::find(node.facts.ports, test.device, &RdmaPort::device);
  const Subject subject = node.nic_subject(test.place());
  if (test.failure) {
    judge_failure(node, test, subject, *test.failure);
  }
  if (!test.best || test.largest_bytes < RdmaTest::kSmallestTelling) {
    node.gap(Layer::rdma, "ib_write_bw needs messages of 64 KiB or more");
    return;
  }
  const double measured = one_way_gigabits(test);
  const LinkRate rate = link_rate(node.facts, test);
  const auto from_host = fabric.best_from_host_memory.find(test.device);
  const bool host_memory_is_fine =
      from_host != fabric.best_from_host_memory.end() && from_host->second >= kLowShare * rate.gigabits;
  // Through loopback the PCIe link is the limit, and may pass the port's rate.
  if (measured >= kLowShare * rate.gigabits || (test.loopback && !rate.stated)) {
    judge_among_siblings(node, test, subject, rate.gigabits);
    node.checked(Layer::rdma, kMeasuredFine);
    if (test.gpu_memory) {
      node.checked(Layer::gdr, kMeasuredFine);
    }
    return;
  }
  Finding& finding = node.report(
      Id::rdma_low_bandwidth, measured < kVeryLowShare * rate.gigabits && rate.stated ? critical : warning, subject,
      fmt::format("ib_write_bw reaches {:.0f} Gb/s{} on a link of {:g}{}", measured,
                  test.gpu_memory ? " from GPU memory" : "", rate.gigabits, rate.stated ? "" : " or more"),
      {test.best->from});
  if (port != node.facts.ports.end() && port->rate) {
    finding.evidence.push_back(port->rate_from);
  }
  if (node.facts.was_tested && !test.loopback) {
    finding.action += " The peer's end may be the slow one: try another peer.";
  }
  if (test.gpu_memory && host_memory_is_fine) {
    finding.layer = Layer::gdr;
    finding.variant = "gpu_memory";
    finding.action =
        "From host memory it is fast. Check that the GPU and the NIC share a PCIe switch, and ACS on that switch.";
  }
}

}  // namespace

void judge_rdma(Case& node, const Fabric& fabric) {
  size_t active = 0;
  for (const RdmaPort& port : node.facts.ports) {
    if (port.state.empty()) {
      node.gap(Layer::rdma, "the listing does not give every port's state");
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
    judge_test(node, test, fabric);
  }
}

}  // namespace gpusleuth::doctor
