// Rules about whether the driver works, and whether it sees every GPU.

#include <algorithm>

#include "base/text.hpp"
#include "doctor/host_check.hpp"

namespace gpusleuth::doctor {
namespace {

using ProblemKind = DriverProblem::Kind;

Vendor vendor_of(const PciDevice& device) {
  if (device.role == PciDevice::Role::amd_gpu) {
    return Vendor::amd;
  }
  return Vendor::nvidia;
}

// Whether the error is only that of the other vendor's tool. Scripts that collect output often run both.
bool is_other_vendors_tool(const HostCheck& node, const DriverProblem& problem) {
  const Facts& facts = node.facts;
  const Vendor vendor = problem.vendor.value_or(Vendor::nvidia);
  return !node.is_live() && (problem.kind == ProblemKind::not_loaded || problem.kind == ProblemKind::no_devices) &&
         facts.listed_gpus() > 0 && std::ranges::count(facts.gpus, vendor, &GpuFacts::vendor) == 0 &&
         std::ranges::none_of(
             facts.pci, [&](const auto& entry) { return entry.second.is_gpu() && vendor_of(entry.second) == vendor; });
}

void judge_driver(HostCheck& node, const DriverProblem& problem) {
  // In the order of DriverProblem::Kind.
  constexpr std::array<std::string_view, DriverProblem::kKindNames.size()> kSummaries{
      "NVIDIA's library and its kernel module differ in version",
      "the GPU driver is not loaded",
      "the GPU driver does not answer",
      "the driver finds no GPU",
      "the GPU driver cannot be used",
      "the GPU driver cannot be used"};
  const Id id = problem.kind == ProblemKind::no_devices ? Id::gpu_missing : Id::gpu_driver_error;
  Finding& finding =
      node.report(id, critical, {}, std::string(kSummaries.at(static_cast<size_t>(problem.kind))), {problem.from});
  if (is_other_vendors_tool(node, problem)) {
    downgrade_to_info(finding, Remedy::none,
                      "That tool is for the other vendor's GPUs. Ignore it, unless this node has some too.");
  } else if (problem.kind == ProblemKind::mismatch) {
    finding.action = "Reboot, or reload the driver's modules, to finish its upgrade.";
  } else if (problem.kind == ProblemKind::no_answer) {
    finding.action +=
        " Without nvidia-persistenced even a healthy driver can take 30 s to start, so first start that service or "
        "raise --timeout.";
  } else if (problem.kind == ProblemKind::not_loaded) {
    finding.advise(
        Remedy::configure,
        "Load it with modprobe. If that fails, rebuild it for this kernel (dkms status) and check Secure Boot.");
  } else if ((problem.kind == ProblemKind::unknown_error && !node.is_live()) ||
             (problem.kind == ProblemKind::other && (node.facts.confined || !node.is_live()))) {
    finding.advise(Remedy::inspect,
                   "Run nvidia-smi on the host. If it works there, restart the container; if not, reboot.");
  }
}

void judge_trouble(HostCheck& node, const GpuFacts& gpu, const Fact<GpuState>& trouble) {
  const auto report = [&](Id id, std::string summary) {
    node.report(id, critical, gpu.subject(), std::move(summary), {trouble.from});
  };
  switch (trouble.value) {
    case GpuState::lost:
      report(Id::gpu_fell_off_bus, "it has fallen off the bus");
      if (gpu.has_no_handle) {
        report(Id::gpu_missing, "the driver cannot open it");
      }
      break;
    case GpuState::missing:
      report(Id::gpu_missing, "the driver cannot open it");
      break;
    case GpuState::hung:
      report(Id::gpu_hang, "calls to the driver for this GPU do not return");
      break;
    case GpuState::reset_required:
      node.report(Id::gpu_reset, critical, gpu.subject(), "the driver refuses to use it until it is reset",
                  {trouble.from})
          .advise(Remedy::reset_gpu, "Stop the GPU's jobs and reset it (nvidia-smi -r), or reboot.");
      break;
    case GpuState::driver_down:
      if (node.facts.driver_problems.empty()) {
        judge_driver(node, {ProblemKind::no_answer, trouble.from});
      }
      break;
    default:
      report(Id::gpu_driver_error, "the driver cannot read it");
  }
}

// A GPU that is bound to another driver, for example for a virtual machine, does not count as missing.
bool should_be_listed(const PciDevice& device) {
  return device.is_gpu() && (!device.driver || device.driver->empty() || is_one_of(*device.driver, "nvidia amdgpu"));
}

// Reports the GPUs of one vendor that are on the PCI bus, but that the driver does not list.
void compare_with_bus(HostCheck& node, Vendor vendor) {
  const Facts& facts = node.facts;
  std::vector<const PciDevice*> absent;
  std::set<std::string> working_ids;
  for (const auto& [address, device] : facts.pci) {
    const GpuFacts* gpu = facts.gpu_at(address);
    if (!should_be_listed(device) || vendor_of(device) != vendor || device.unresponsive ||
        (gpu != nullptr && gpu->trouble)) {
      continue;
    }
    if (gpu != nullptr && gpu->listed) {
      working_ids.insert(device.device_id);
    } else {
      absent.push_back(&device);
    }
  }
  const auto of_vendor = [&](const GpuFacts& gpu) { return gpu.vendor == vendor && (gpu.listed || gpu.trouble); };
  const auto listed = static_cast<size_t>(std::ranges::count_if(facts.gpus, of_vendor));
  const bool all_placed =
      std::ranges::all_of(facts.gpus, [&](const GpuFacts& gpu) { return !of_vendor(gpu) || gpu.pci; });
  const auto on_bus = static_cast<size_t>(std::ranges::count_if(facts.pci, [&](const auto& entry) {
    return should_be_listed(entry.second) && vendor_of(entry.second) == vendor;
  }));
  double attached = 0;
  if (vendor == Vendor::nvidia) {
    attached = value_of(facts.attached_gpus).value_or(0);
  }
  const size_t seen = std::max(listed, static_cast<size_t>(std::clamp(attached, 0.0, static_cast<double>(on_bus))));
  // A saved listing says nothing of a vendor that it does not name.
  if (absent.empty() || seen >= on_bus || !facts.driver_problems.empty() || (listed == 0 && !node.is_live())) {
    return;
  }
  const std::string summary = fmt::format("the PCI bus has {} GPUs, but the driver lists {}", on_bus, seen);
  for (const PciDevice* device : absent) {
    const bool unbound = device->driver == "";
    Subject subject;
    if (all_placed) {
      subject = node.gpu_subject(device->pci);
    }
    if ((facts.confined || listed == 0) && !unbound) {
      node.not_checked(Layer::gpu, fmt::format("{} on the PCI bus cannot be opened from here",
                                               counted(static_cast<double>(on_bus - seen), "GPU")));
    } else if (!working_ids.empty() && !working_ids.contains(device->device_id)) {
      node.report_info(Id::gpu_missing, subject, "the driver does not list this GPU, which is of another model",
                       {device->from}, "Ignore it if it only drives a screen.");
    } else if (!node.is_live() && !unbound && seen <= on_bus / 2) {
      node.report(Id::gpu_missing, warning, {}, summary, {device->from})
          .advise(Remedy::inspect, "A container or a job sees only its own GPUs. Count them again on the host.");
    } else {
      node.report(Id::gpu_missing, critical, subject, summary, {device->from});
    }
  }
}

void compare_with_expected(HostCheck& node, unsigned expected) {
  const Facts& facts = node.facts;
  const auto on_bus =
      static_cast<double>(std::ranges::count_if(facts.pci, [](const auto& entry) { return entry.second.is_gpu(); }));
  const double listed = std::max(static_cast<double>(facts.listed_gpus()), value_of(facts.attached_gpus).value_or(0));
  // If the driver cannot be asked, or shows us only some GPUs, the bus still shows them all.
  const bool by_bus = (listed == 0 || (facts.confined && on_bus > 0)) && facts.driver_problems.empty();
  const double found = by_bus ? on_bus : listed;
  if (found == 0 && !node.is_live() && facts.driver_problems.empty()) {
    node.not_checked(Layer::gpu, "nothing here lists the GPUs, so --expect-gpus is not judged");
  } else if (found < expected) {
    const std::string_view counter = by_bus ? "the PCI bus has" : "the driver lists";
    const std::string count = fmt::format("{} {:.0f}", counter, found);
    node.report(Id::gpu_missing, critical, {}, fmt::format("{} GPUs are expected, but {}", expected, count),
                {{"--expect-gpus", 0, fmt::format("{}, but {}", expected, count)}})
        .variant = "expected";
  } else {
    node.checked(Layer::gpu, "the expected count");
  }
}

}  // namespace

void judge_gpu_presence(HostCheck& node) {
  const Facts& facts = node.facts;
  for (const DriverProblem& problem : facts.driver_problems) {
    judge_driver(node, problem);
  }
  for (const GpuFacts& gpu : facts.gpus) {
    if (gpu.trouble) {
      judge_trouble(node, gpu, *gpu.trouble);
    }
  }
  for (const auto& [address, device] : facts.pci) {
    if (device.is_gpu() && device.unresponsive) {
      node.report(Id::gpu_fell_off_bus, critical, node.gpu_subject(address), "it has fallen off the bus",
                  {*device.unresponsive});
    }
  }
  compare_with_bus(node, Vendor::nvidia);
  compare_with_bus(node, Vendor::amd);
  if (facts.expected_gpus) {
    compare_with_expected(node, *facts.expected_gpus);
  }
  const size_t listed = facts.listed_gpus();
  if (listed > 0) {
    node.checked(Layer::gpu, counted(static_cast<double>(listed), "GPU"));
  }
  const auto first = std::ranges::find_if(facts.gpus, [](const GpuFacts& gpu) { return gpu.listed.has_value(); });
  if (listed == 7 && node.model().on_board && !facts.expected_gpus && !facts.confined && facts.pci.empty()) {
    node.report_info(Id::gpu_missing, {}, "7 GPUs are listed, of a model that comes on boards of 8",
                     {first->listed.value_or(Evidence())},
                     "If the listing is complete, one GPU is missing. Pass --expect-gpus 8 to treat that as a fault.");
  }
}

}  // namespace gpusleuth::doctor
