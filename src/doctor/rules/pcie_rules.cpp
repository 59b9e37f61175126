// Rules about every PCIe link between a GPU or an RDMA NIC and the CPU.

#include <algorithm>

#include "base/text.hpp"
#include "doctor/gpu_conditions.hpp"
#include "doctor/host_check.hpp"
#include "model/hardware/pcie_link.hpp"

namespace gpusleuth::doctor {
namespace {

using PciRole = PciDevice::Role;

// One PCIe link, whether lspci, sysfs or the GPU's driver describes it. A figure that is absent is not known.
struct Link {
  Subject subject;
  std::string place;                      // how a summary calls it: "its link", "the link above GPU 3"
  std::optional<double> width;            // lanes in use
  std::optional<double> own_width;        // lanes that the device supports
  std::optional<double> port_width;       // lanes that the slot supports
  std::optional<double> generation;       // in use
  std::optional<double> best_generation;  // that both ends support
  std::vector<Evidence> width_evidence;
  std::vector<Evidence> speed_evidence;
  bool expects_speed = false;    // it should be at full speed now, so a lower one is a fault
  bool may_be_wired_so = false;  // it is probably narrow by design
  bool is_narrowed = false;      // lspci calls its width downgraded

  [[nodiscard]] bool lacks_lanes() const {
    if (!width) {
      return false;
    }
    if (own_width) {
      return *width < *own_width;
    }
    return is_narrowed;
  }
};

// An idle GPU lowers its link's speed, and so does a switch inside the card.
bool is_loaded(const GpuFacts* gpu) {
  return gpu != nullptr &&
         (gpu->get(GpuDetail::link_loaded) == 1 ||
          keeps_link_fast(gpu->get(Field::gpu_util).value_or(0), gpu->get(Field::pstate).value_or(0)));
}

void judge_link(HostCheck& node, const Link& link) {
  constexpr double kUsualNarrowSlot = 8;
  if (link.width && (link.own_width || link.is_narrowed)) {
    node.checked(Layer::pcie, "link width");
  }
  if (link.width && link.lacks_lanes()) {
    const bool by_slot = link.port_width && link.port_width <= link.width;
    std::string summary = fmt::format("{} has x{:.0f}", link.place, *link.width);
    if (link.own_width) {
      summary += fmt::format(" of x{:.0f}", *link.own_width);
    } else {
      summary += ", fewer lanes than it supports";
    }
    if (by_slot) {
      summary += ", which is all that the slot has";
    }
    Finding& finding =
        node.report(Id::pcie_width_degraded, warning, link.subject, std::move(summary), link.width_evidence);
    if ((by_slot || link.may_be_wired_so) && *link.width >= kUsualNarrowSlot) {
      downgrade_to_info(
          finding, Remedy::none,
          "Many machines are wired this way. It matters only to jobs that move a lot of data to the GPU.");
    } else if (by_slot) {
      finding.action = "Move the card to a wider slot or riser, if its jobs move a lot of data.";
    }
  }
  if (link.expects_speed && link.generation && link.best_generation) {
    node.checked(Layer::pcie, "link speed");
    if (*link.generation < *link.best_generation) {
      std::string summary =
          fmt::format("{} runs at Gen{:.0f} of Gen{:.0f}", link.place, *link.generation, *link.best_generation);
      if (link.subject.kind == "gpu") {
        summary += " under load";
      }
      node.report(Id::pcie_speed_degraded, warning, link.subject, std::move(summary), link.speed_evidence);
    }
  }
}

std::optional<double> lower(std::optional<double> a, std::optional<double> b) {
  if (a && b) {
    return std::min(a, b);
  }
  if (a) {
    return a;
  }
  return b;
}

// The link between a device and the port above it. `port` is null if it is not known.
Link link_above(const HostCheck& node, const PciDevice& device, const PciDevice* port) {
  const PcieLink status = device.status.value_or(PcieLink());
  const PcieLink own = device.capability.value_or(PcieLink());
  // A virtual machine's ports are made up, and so are their figures.
  PcieLink other;
  if (port != nullptr && !node.facts.virtual_machine) {
    other = port->capability.value_or(PcieLink());
  }
  Link link{.width = status.width,
            .own_width = own.width,
            .port_width = other.width,
            .generation = pcie_generation(status.speed),
            .best_generation = pcie_generation(lower(own.speed, other.speed))};
  link.is_narrowed = status.is_narrowed;
  link.width_evidence = {status.from};
  if (device.capability && own.from != status.from) {
    link.width_evidence.push_back(own.from);
  }
  link.speed_evidence = link.width_evidence;
  return link;
}

// The driver's figures are preferred, because they were read together with the load. sysfs may have been read before
// it.
void use_driver_figures(Link& link, const GpuFacts& gpu) {
  const bool is_known_narrow = link.width && link.width < link.own_width;
  if (gpu.get(Field::pcie_width) && gpu.get(Field::pcie_max_width) && !is_known_narrow) {
    link.width = gpu.get(Field::pcie_width);
    link.own_width = lower(link.own_width, gpu.get(Field::pcie_max_width));
    link.width_evidence = gpu.cite({Field::pcie_width, Field::pcie_max_width});
  }
  if (gpu.get(Field::pcie_gen) && gpu.get(Field::pcie_max_gen)) {
    link.generation = gpu.get(Field::pcie_gen);
    link.best_generation =
        lower(lower(gpu.get(Field::pcie_max_gen), gpu.get(GpuDetail::host_max_gen)), link.best_generation);
    if (gpu.get(GpuDetail::link_loaded) == 1) {
      link.speed_evidence = gpu.cite({Field::pcie_gen, Field::pcie_max_gen});
    } else {
      link.speed_evidence = gpu.cite({Field::pcie_gen, Field::pcie_max_gen, Field::gpu_util});
    }
  }
}

// Whether the GPU reaches the CPU over NVLink-C2C, so that its PCIe link is narrow by design. Either may be null.
bool has_c2c(const GpuFacts* gpu, const PciDevice* device) {
  return (gpu != nullptr && (gpu->get(GpuDetail::c2c) == 1 || describe_model(gpu->model).c2c)) ||
         (device != nullptr && device->role == PciRole::nvidia_gpu &&
          (describe_model(device->name).c2c || is_one_of(device->device_id, "2342 2348 2941 2e12 31c2")));
}

void note_idle_speed(HostCheck& node, const Link& link) {
  if (!link.expects_speed && link.generation && link.generation < link.best_generation) {
    node.not_checked(Layer::pcie, "the link's speed can only be checked under load; check again while the GPU is busy");
  }
}

// Judges the link of the device itself. One of `gpu` and `device` may be null.
void judge_own_link(HostCheck& node, const GpuFacts* gpu, const PciDevice* device, const PciDevice* port) {
  Link link;
  if (device != nullptr) {
    link = link_above(node, *device, port);
    link.subject = node.device_subject(*device);
  } else {
    link.subject = gpu->subject();
  }
  link.place = "its link";
  // A NIC never lowers its speed, but its slot may be of an older generation.
  if (gpu != nullptr || device->is_gpu()) {
    link.expects_speed = is_loaded(gpu);
  } else {
    link.expects_speed = link.port_width.has_value();
  }
  if (gpu != nullptr) {
    use_driver_figures(link, *gpu);
    const auto is_alike = [&](const GpuFacts& other) {
      return other.get(Field::pcie_width) == gpu->get(Field::pcie_width);
    };
    link.may_be_wired_so = node.facts.virtual_machine && !describe_model(gpu->model).on_board &&
                           std::ranges::all_of(node.facts.gpus, is_alike);
  }
  if (link.subject.kind == "gpu") {
    note_idle_speed(node, link);
  }
  judge_link(node, link);
}

// Going up from a device, every second bridge is the lower end of a link.
void judge_path(HostCheck& node, const PciDevice& device, std::set<PciAddress>& judged) {
  const std::vector<const PciDevice*> path = path_to_root(node.facts.pci, device);
  const GpuFacts* gpu = nullptr;
  if (device.is_gpu()) {
    gpu = node.facts.gpu_at(device.pci);
  }
  const auto above = [&](size_t at) -> const PciDevice* {
    if (at + 1 == path.size()) {
      return nullptr;
    }
    return path[at + 1];
  };
  if (device.unresponsive || has_c2c(gpu, &device)) {
    return;
  }
  judge_own_link(node, gpu, &device, above(0));
  for (size_t at = 2; at < path.size() && !node.facts.virtual_machine; at += 2) {
    Link link = link_above(node, *path[at], above(at));
    link.subject = node.device_subject(*path[at]);
    link.place = "the link above " + node.device_subject(device).to_text();
    // These links were not read during our own copies.
    link.expects_speed = is_loaded(gpu) && gpu->get(GpuDetail::link_loaded) != 1 && link.port_width;
    if (judged.insert(path[at]->pci).second || link.expects_speed) {
      judge_link(node, link);
    }
  }
}

// Whether link lines without device names are probably those of GPUs, which guides tell people to print with grep. Such
// links all have the same, large width. A listing of a whole machine also has narrow links and empty ports.
bool are_links_of_chosen_cards(const Facts& facts) {
  constexpr double kNarrowestCard = 8;
  std::set<double> widths;  // that the links support; 0 for an empty port
  for (const PciDevice& device : facts.unnamed_pci) {
    const PcieLink status = device.status.value_or(PcieLink());
    if (device.capability && !status.width) {
      widths.insert(0);
    } else if (device.capability) {
      widths.insert(device.capability->width.value_or(0));
    } else if (device.status && !status.is_narrowed) {
      widths.insert(status.width.value_or(0));
    }
  }
  // If a named device has link lines too, the others belong to its neighbours, whose names grep has dropped.
  const bool has_named_link =
      std::ranges::any_of(facts.pci, [](const auto& entry) { return entry.second.status.has_value(); });
  return !has_named_link && (widths.empty() || (widths.size() == 1 && *widths.begin() >= kNarrowestCard));
}

void judge_unnamed(HostCheck& node, const PciDevice& device, bool was_chosen) {
  Link link = link_above(node, device, nullptr);
  link.place = "a link";
  if (was_chosen && link.width && !link.own_width && !link.is_narrowed) {
    node.not_checked(Layer::pcie, "pass the LnkCap line too, and read the link's speed while the GPU is busy");
  } else if (was_chosen || (device.is_gpu() && link.own_width == 16)) {
    if (device.is_gpu()) {
      link.subject.kind = "gpu";
    }
    note_idle_speed(node, link);
    judge_link(node, link);
  } else if (link.lacks_lanes()) {
    node.report_info(Id::pcie_width_degraded, {}, "the link of an unnamed device uses fewer lanes than it supports",
                     link.width_evidence, "That is normal for many ports. Paste lspci -vv with the devices' names.");
  } else if (link.width) {
    node.not_checked(Layer::pcie,
                     "these lines of lspci do not name their devices; pass the whole output of sudo lspci -vv");
  }
}

void judge_numa(HostCheck& node) {
  const Facts& facts = node.facts;
  for (const auto& [number, numa] : facts.numa_nodes) {
    if (numa.has_cpus && numa.memory_mib && numa.memory_mib->value == 0) {
      Finding& finding =
          node.report(Id::pcie_numa, Severity::info, {}, fmt::format("NUMA node {} has CPUs and no memory", number),
                      {numa.memory_mib->from});
      finding.variant = std::to_string(number);
    }
  }
  for (const auto& [address, device] : facts.pci) {
    if (device.is_gpu() && device.numa_node == -1 && facts.numa_nodes.size() > 1) {
      node.report(Id::pcie_numa, Severity::info, node.gpu_subject(address),
                  "its NUMA node is unknown, so jobs cannot be placed beside it", {device.from})
          .action = "Update the firmware, or give the virtual machine its host's NUMA layout.";
    }
  }
  if (!facts.numa_nodes.empty() && (!node.is_live() || !facts.gpus.empty())) {
    node.checked(Layer::pcie, "NUMA");
  }
}

}  // namespace

void judge_pcie(HostCheck& node) {
  const Facts& facts = node.facts;
  std::set<PciAddress> judged;
  for (const auto& [address, device] : facts.pci) {
    const bool has_port = std::ranges::count(facts.ports, std::optional(address), &RdmaPort::pci) > 0;
    // The ports of one card share its link.
    if (device.is_gpu() || ((device.role == PciRole::rdma_nic || has_port) && address.function == 0)) {
      judge_path(node, device, judged);
    }
    if (device.role != PciRole::nic || has_port) {
      judge_counters(node, device.errors, node.device_subject(device));
    }
  }
  for (const GpuFacts& gpu : facts.gpus) {
    if (!(gpu.pci && facts.pci.contains(*gpu.pci)) && !gpu.trouble && !has_c2c(&gpu, nullptr)) {
      judge_own_link(node, &gpu, nullptr, nullptr);
    }
    judge_counters(node, gpu.errors, gpu.subject());
    if (std::ranges::count(gpu.errors, ErrorCount::Kind::pcie_replay, &ErrorCount::kind) > 0) {
      node.checked(Layer::pcie, "replays");
    }
  }
  const bool were_chosen = are_links_of_chosen_cards(facts);
  for (const PciDevice& device : facts.unnamed_pci) {
    judge_unnamed(node, device, were_chosen);
  }
  judge_numa(node);
}

}  // namespace gpusleuth::doctor
