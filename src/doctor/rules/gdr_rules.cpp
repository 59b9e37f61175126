// Rules about GPUDirect RDMA: whether a NIC can reach GPU memory directly, and by a short path.

#include <algorithm>

#include "base/text.hpp"
#include "doctor/host_check.hpp"

namespace gpusleuth::doctor {
namespace {

// DMA-BUF needs the open kernel module and Linux 5.12. Red Hat has it in 4.18 too.
std::optional<bool> can_use_dmabuf(const Facts& facts) {
  const auto [major, rest] = cut(facts.kernel, ".");
  const auto version = std::pair(parse_number<unsigned>(major), parse_number<unsigned>(cut(rest, ".").first));
  const bool known = version.first && version.second && !contains(facts.kernel, ".el8");
  if (facts.open_kernel_module == false ||
      (known && version < std::pair<std::optional<unsigned>, std::optional<unsigned>>(5, 12))) {
    return false;
  }
  if (facts.open_kernel_module && known) {
    return true;
  }
  return std::nullopt;
}

void judge_modules(HostCheck& node) {
  const Facts& facts = node.facts;
  if (!facts.modules || (node.is_live() && facts.gpus.empty())) {
    return;
  }
  const auto& [modules, from] = *facts.modules;
  const bool has_fast_port = std::ranges::any_of(
      facts.ports, [](const RdmaPort& port) { return port.is_active() && (!port.rate || *port.rate >= 100); });
  if (modules.contains("nvidia_peermem") || modules.contains("nv_peer_mem") || modules.contains("efa_nv_peermem")) {
    node.checked(Layer::gdr, "nvidia_peermem");
  } else if (!modules.contains("nvidia") || (node.is_live() && !has_fast_port)) {
    return;
  } else if (const auto dmabuf = can_use_dmabuf(facts); dmabuf == true) {
    node.checked(Layer::gdr, "DMA-BUF is possible");
  } else if (dmabuf == false && has_fast_port && !modules.contains("efa") && facts.listed_gpus() > 0 &&
             !node.model().consumer) {
    node.report(Id::gdr_disabled, warning, {},
                "nvidia_peermem is not loaded, and this driver and kernel do not support DMA-BUF", {from});
  } else {
    node.not_checked(Layer::gdr, "nvidia_peermem is not loaded, but GPUDirect RDMA may still work through DMA-BUF");
  }
}

bool is_rdma_nic(const Facts& facts, const PciDevice& device) {
  return device.role == PciDevice::Role::rdma_nic ||
         std::ranges::count(facts.ports, std::optional(device.pci), &RdmaPort::pci) > 0;
}

void report_redirect(HostCheck& node, const PciDevice& gpu, const PciDevice& peer,
                     const std::vector<Evidence>& evidence) {
  const std::string_view other = peer.is_gpu() ? "the GPU beside it" : "its NIC";
  Finding& finding = node.report(Id::gdr_acs_redirect, warning, node.gpu_subject(gpu.pci),
                                 fmt::format("ACS sends its traffic with {} through the CPU", other), evidence);
  if (node.facts.virtual_machine) {
    downgrade_to_info(finding, Remedy::none,
                      "A virtual machine needs ACS. GPUDirect then depends on ATS, which the host's owner sets up.");
  } else if (peer.is_gpu()) {
    // It matters only to P2P over PCIe, which a copy test shows.
    finding.severity = Severity::info;
  }
}

// Whether this switch port redirects the traffic between the two. A NIC sends requests and the GPU sends completions,
// so only one flag matters on each side. From ConnectX-8 on, NVIDIA recommends setting the other one.
bool redirects(const Facts& facts, const PciDevice& port, const PciDevice& gpu, const PciDevice& peer) {
  if (!port.acs_redirect || !port.acs_redirect->value) {
    return false;
  }
  if (peer.is_gpu()) {
    return true;
  }
  if (std::ranges::count(path_to_root(facts.pci, gpu), &port) > 0) {
    return port.redirects_completions;
  }
  return port.redirects_requests;
}

// ACS on a root port costs nothing: traffic that gets there passes the CPU anyway.
void judge_acs(HostCheck& node) {
  const Facts& facts = node.facts;
  for (const auto& [address, gpu] : facts.pci) {
    for (const auto& [other, peer] : facts.pci) {
      if (!gpu.is_gpu() || other == address || !(peer.is_gpu() || is_rdma_nic(facts, peer))) {
        continue;
      }
      std::vector<Evidence> evidence;
      for (const PciDevice* port : switch_ports_between(facts.pci, gpu, peer)) {
        if (port->acs_redirect && !peer.is_gpu()) {
          node.checked(Layer::gdr, "ACS");
        }
        if (redirects(facts, *port, gpu, peer)) {
          evidence.push_back(port->acs_redirect.value_or(Fact<bool>()).from);
        }
      }
      if (!evidence.empty()) {
        report_redirect(node, gpu, peer, evidence);
      }
    }
  }
}

// For output that went through grep or is an excerpt, in which a port does not show which devices are behind it.
void judge_loose_acs(HostCheck& node) {
  const Facts& facts = node.facts;
  const bool has_paths =
      std::ranges::any_of(facts.pci, [](const auto& entry) { return entry.second.is_gpu() && entry.second.parent; });
  std::vector<Evidence> redirecting;
  size_t seen = 0;
  const auto look_at = [&](const PciDevice& device) {
    if (device.acs_redirect) {
      ++seen;
    }
    if (device.acs_redirect && device.acs_redirect->value) {
      redirecting.push_back(device.acs_redirect->from);
    }
  };
  std::ranges::for_each(facts.unnamed_pci, look_at);
  for (const auto& [address, device] : facts.pci) {
    if (!has_paths && !node.is_live()) {
      look_at(device);
    }
  }
  if (!redirecting.empty()) {
    node.report(Id::gdr_acs_redirect, Severity::info, {},
                fmt::format("{} of {} PCIe ports redirect peer traffic", redirecting.size(), seen), redirecting)
        .advise(Remedy::inspect,
                "This matters only on a switch between a GPU and its NIC. To see whether these ports are on one, pass "
                "the whole output of sudo lspci -vv.");
  }
  if (seen > 0) {
    node.checked(Layer::gdr, "ACS flags");
  }
}

// SYS to most NICs is normal. A GPU stands out only where nearly all others have a NIC of their own.
void judge_distance(HostCheck& node, const Matrix& topology) {
  const auto is_near = [&](const Matrix::Row& row) {
    for (size_t at = 0; at < std::min(row.cells.size(), topology.columns.size()); ++at) {
      if (!topology.columns[at].starts_with("GPU") && is_one_of(row.cells[at], "PIX PXB")) {
        return true;
      }
    }
    return false;
  };
  const auto is_gpu = [](const Matrix::Row& row) { return row.name.starts_with("GPU"); };
  const auto gpus = std::ranges::count_if(topology.rows, is_gpu);
  const auto near =
      std::ranges::count_if(topology.rows, [&](const Matrix::Row& row) { return is_gpu(row) && is_near(row); });
  if (gpus == 0 ||
      std::ranges::all_of(topology.columns, [](const std::string& name) { return name.starts_with("GPU"); })) {
    return;
  }
  node.checked(Layer::gdr, "GPU to NIC distance");
  for (const Matrix::Row& row : topology.rows) {
    if (!is_gpu(row) || is_near(row)) {
      continue;
    }
    const Subject subject = node.gpu_subject(row);
    if (gpus >= 4 && near == gpus - 1 && !node.facts.confined) {
      node.report(Id::gdr_far_nic, warning, subject, "it shares a PCIe switch with no NIC, while every other GPU does",
                  {row.from});
    } else if (!contains_any(
                   join(std::span(row.cells).subspan(std::min(static_cast<size_t>(gpus), row.cells.size())), " "),
                   "PHB|NODE|?")) {
      node.report_info(
          Id::gdr_far_nic, subject, "every NIC is on another NUMA node", {row.from},
          "Many machines are built this way. For jobs that span nodes, prefer the GPUs that are near a NIC.");
    }
  }
}

}  // namespace

void judge_gdr(HostCheck& node) {
  judge_modules(node);
  judge_acs(node);
  judge_loose_acs(node);
  if (node.facts.topology) {
    judge_distance(node, *node.facts.topology);
  }
}

}  // namespace gpusleuth::doctor
