#include "probes/test_subjects.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"

namespace gpusleuth {
namespace {

constexpr auto kTools =
    std::to_array<std::string_view>({"dcgmi", "nvbandwidth", "p2pBandwidthLatencyTest", "all_reduce_perf",
                                     "all_reduce_perf_mpi", "ib_write_bw", "mpirun"});

bool is_program(const std::string& path) { return access(path.c_str(), X_OK) == 0 && !Folder(path).exists("."); }

bool is_named(const GpuFacts& gpu, std::string_view name) {
  const auto first = parse_number<unsigned>(cut(name, "-").first);
  const auto last = parse_number<unsigned>(cut(name, "-").second);
  if (first && last) {
    return gpu.index >= first && gpu.index <= last;
  }
  return gpu.subject().is_called(name) || (name.starts_with("GPU-") && gpu.uuid.starts_with(name));
}

// Whether the *_VISIBLE_DEVICES variables allow this GPU. A scheduler may have given us only some.
bool is_visible(const Facts& node, const GpuFacts& gpu, const TestSettings& settings) {
  const char* list = nullptr;
  for (const char* variable : {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}) {
    if (list == nullptr && (gpu.vendor == Vendor::amd || *variable == 'C')) {
      list = std::getenv(variable);
    }
  }
  return list == nullptr || std::ranges::any_of(split(list, ','), [&](std::string_view name) {
           const auto number = parse_number<unsigned>(name);
           if (number) {
             return *number == runtime_number(node, gpu, settings);
           }
           return !name.empty() && is_named(gpu, name);
         });
}

// Why the GPU cannot be tested. Empty if it can.
std::string_view why_untestable(const GpuFacts& gpu) {
  if (gpu.trouble) {
    return "is down";
  }
  if (gpu.get(GpuDetail::instances) > 0) {
    return "is split into instances";
  }
  return "";
}

}  // namespace

unsigned runtime_number(const Facts& node, const GpuFacts& gpu, const TestSettings& settings) {
  const std::vector<PciAddress>& order = settings.hip_order;
  if (const auto found = std::ranges::find_if(order, [&](const PciAddress& address) { return address == gpu.pci; });
      found != order.end()) {
    return static_cast<unsigned>(found - order.begin());
  }
  return static_cast<unsigned>(std::ranges::count_if(node.gpus, [&](const GpuFacts& other) {
    return other.listed && other.vendor == gpu.vendor && other.pci < gpu.pci;
  }));
}

Result<std::vector<GpuFacts>> choose_gpus(const Facts& node, const TestSettings& settings, std::vector<Gap>& gaps) {
  std::vector<GpuFacts> gpus;
  std::ranges::copy_if(node.gpus, std::back_inserter(gpus),
                       [](const GpuFacts& gpu) { return gpu.listed && gpu.index; });
  for (const std::string& name : settings.gpus) {
    if (std::ranges::none_of(gpus, [&](const GpuFacts& gpu) { return is_named(gpu, name); })) {
      return fail("--gpus: this node has no GPU '{}'", name);
    }
  }
  std::erase_if(gpus, [&](const GpuFacts& gpu) {
    const auto names_it = [&](const std::string& name) { return is_named(gpu, name); };
    if (!settings.gpus.empty() && std::ranges::none_of(settings.gpus, names_it)) {
      return true;
    }
    std::string_view why = why_untestable(gpu);
    if (settings.gpus.empty() && !is_visible(node, gpu, settings)) {
      why = "is hidden by this shell's variables";
    }
    if (!why.empty()) {
      gaps.push_back({Layer::gpu, fmt::format("GPU {} {}, and was not tested", gpu.index.value_or(0), why)});
    }
    return !why.empty();
  });
  // Beside NVIDIA's cards, an AMD GPU is nearly always the processor's own.
  if (std::ranges::count(gpus, Vendor::nvidia, &GpuFacts::vendor) > 0) {
    std::erase_if(gpus, [](const GpuFacts& gpu) { return gpu.vendor == Vendor::amd; });
  }
  std::ranges::sort(gpus, {}, &GpuFacts::index);
  return gpus;
}

Result<std::vector<RdmaPort>> choose_ports(const Facts& node, const TestSettings& settings) {
  std::vector<RdmaPort> ports;
  std::ranges::copy_if(node.ports, std::back_inserter(ports), &RdmaPort::is_active);
  const auto is_called = [](const RdmaPort& port, const std::string& name) {
    return name == port.device || name == port.name();
  };
  for (const std::string& name : settings.nics) {
    if (std::ranges::none_of(ports, [&](const RdmaPort& port) { return is_called(port, name); })) {
      return fail("--nics: this node has no active RDMA port '{}'", name);
    }
  }
  if (ports.empty()) {
    return ports;
  }
  const RdmaPort fastest = std::ranges::max(ports, {}, &RdmaPort::rate);
  std::erase_if(ports, [&](const RdmaPort& port) {
    // A slower one beside a GPU may be the fault.
    const bool is_sibling =
        port.rate == fastest.rate || (port.type == fastest.type && nearest_gpu(node, node.gpus, port));
    if (settings.nics.empty()) {
      return port.link_layer != fastest.link_layer || !is_sibling;
    }
    return std::ranges::none_of(settings.nics, [&](const std::string& name) { return is_called(port, name); });
  });
  return ports;
}

std::optional<size_t> nearest_gpu(const Facts& node, const std::vector<GpuFacts>& gpus, const RdmaPort& port) {
  // NCCL uses GPUDirect RDMA no further than this by default, and beyond it a sound node is slow.
  constexpr std::array<std::string_view, 2> kDistances{"PIX", "PXB"};
  const auto device = [&](const std::optional<PciAddress>& pci) {
    if (!pci) {
      return node.pci.end();
    }
    return node.pci.find(*pci);
  };
  const auto nic = device(port.pci);
  for (const std::string_view distance : kDistances) {
    for (size_t at = 0; at < gpus.size() && nic != node.pci.end(); ++at) {
      const auto gpu = device(gpus[at].pci);
      if (gpu != node.pci.end() && pci_distance(node.pci, gpu->second, nic->second) == distance) {
        return at;
      }
    }
  }
  return std::nullopt;
}

Status check_tools(const Arguments& tools) {
  for (const std::string& tool : tools) {
    const auto [name, program] = cut(tool, "=");
    if (Folder(tool).exists(".")) {
      continue;
    }
    if (program.empty() || std::ranges::count(kTools, name) == 0) {
      return fail("--tool: '{}' is neither a folder nor NAME=PROGRAM with one of {}", tool, join(kTools, ", "));
    }
    if (!is_program(std::string(program))) {
      return fail("--tool: {} is not an executable program", program);
    }
  }
  return {};
}

std::string find_tool(std::string_view name, const Arguments& tools) {
  Arguments paths;
  for (const std::string& tool : tools) {
    if (const auto [tool_name, program] = cut(tool, "="); tool_name == name) {
      paths.emplace_back(program);
    } else {
      paths.push_back(Folder(tool).path(name));
    }
  }
  if (const char* path = std::getenv("PATH")) {
    for (const std::string_view folder : split(path, ':')) {
      if (!folder.empty()) {
        paths.push_back(fmt::format("{}/{}", folder, name));
      }
    }
  }
  const auto found = std::ranges::find_if(paths, is_program);
  std::error_code ignored;
  if (found == paths.end()) {
    return "";
  }
  return std::filesystem::absolute(*found, ignored).string();
}

}  // namespace gpusleuth
