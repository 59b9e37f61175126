// What a job runs in: its limits, its variables and its CUDA.

#include <algorithm>

#include "base/text.hpp"
#include "doctor/case.hpp"

namespace gpusleuth::doctor {
namespace {

constexpr double kGib = 1024 * kBytesPerMib;

std::string in_units(double bytes) {
  if (bytes < kBytesPerMib) {
    return fmt::format("{:.0f} KiB", bytes / 1024);
  }
  return fmt::format("{:.0f} MiB", bytes / kBytesPerMib);
}

void judge_limits(Case& node) {
  constexpr double kNearlyFull = 64 * kBytesPerMib;
  const AppFacts& app = node.facts.app;
  if (app.shm_bytes) {
    node.checked(Layer::app, "/dev/shm");
    if (app.shm_bytes->value < kGib) {
      node.report(Id::app_shm_small, warning, {}, "/dev/shm holds only " + in_units(app.shm_bytes->value),
                  {app.shm_bytes->from});
    } else if (app.shm_free_bytes && app.shm_free_bytes->value < kNearlyFull) {
      node.report(Id::app_shm_small, warning, {},
                  fmt::format("/dev/shm has only {} free", in_units(app.shm_free_bytes->value)),
                  {app.shm_free_bytes->from})
          .action = "Remove what dead jobs have left in it, or make it larger.";
    }
  }
  if (app.memlock_bytes) {
    node.checked(Layer::app, "memlock");
    // Only RDMA counts against this limit.
    if (app.memlock_bytes->value < kGib &&
        (!node.is_live() || std::ranges::any_of(node.facts.ports, &RdmaPort::is_active))) {
      node.report(Id::app_memlock_low, warning, {},
                  fmt::format("only {} of memory may be locked", in_units(app.memlock_bytes->value)),
                  {app.memlock_bytes->from});
    }
  }
}

struct Switch {
  std::string_view name;
  std::string_view values;  // in upper case, separated by blanks; empty for any but 0
  Severity severity;
  Layer layer;
  std::string_view effect;
};

// clang-format off
constexpr auto kSwitches = std::to_array<Switch>({
    {"NCCL_P2P_DISABLE", "", warning, Layer::nccl, "keeps NCCL off NVLink and PCIe P2P"},
    {"NCCL_P2P_LEVEL", "0 LOC", warning, Layer::nccl, "keeps NCCL off NVLink and PCIe P2P"},
    {"NCCL_SHM_DISABLE", "", warning, Layer::nccl, "keeps NCCL off shared memory"},
    {"NCCL_IB_DISABLE", "", warning, Layer::nccl_multi, "makes NCCL use TCP between nodes"},
    {"NCCL_NET", "SOCKET", warning, Layer::nccl_multi, "makes NCCL use TCP between nodes"},
    {"NCCL_NET_GDR_LEVEL", "0 LOC", warning, Layer::gdr, "turns GPUDirect RDMA off"},
    {"NCCL_DEBUG", "TRACE", warning, Layer::app, "logs every call"},
    {"CUDA_LAUNCH_BLOCKING", "", warning, Layer::app, "makes the CPU wait for every kernel"},
    {"HIP_LAUNCH_BLOCKING", "", warning, Layer::app, "makes the CPU wait for every kernel"},
    {"AMD_SERIALIZE_KERNEL", "", warning, Layer::app, "makes the CPU wait for every kernel"},
    {"TORCH_DISTRIBUTED_DEBUG", "DETAIL", warning, Layer::app, "checks every collective across all ranks"},
    {"NCCL_NVLS_ENABLE", "0", Severity::info, Layer::nccl, "costs all_reduce up to a quarter on NVSwitches from Hopper"},
    {"NCCL_ALGO", "", Severity::info, Layer::nccl, "overrides NCCL's choice of algorithm"},
    {"NCCL_PROTO", "", Severity::info, Layer::nccl, "overrides NCCL's choice of protocol"},
});
// clang-format on

// Where there is no fast path, turning it off costs nothing.
bool is_harmless(const Case& node, const Switch& known) {
  if (known.name.starts_with("NCCL_P2P")) {
    return node.model().consumer || (node.is_live() && node.facts.listed_gpus() < 2);
  }
  const auto on_one_node = [](const NcclLog& log) { return log.nodes == 1U; };
  const auto& logs = node.facts.nccl_logs;
  return (known.layer == Layer::nccl_multi || known.layer == Layer::gdr) &&
         (node.is_live() ? std::ranges::none_of(node.facts.ports, &RdmaPort::is_active)
                         : !logs.empty() && std::ranges::all_of(logs, on_one_node));
}

void judge_switches(Case& node) {
  for (const Switch& known : kSwitches) {
    const auto found = node.facts.app.variables.find(std::string(known.name));
    const std::string value = found == node.facts.app.variables.end() ? "" : upper_case(found->second.value);
    if (value.empty() || !(known.values.empty() ? value != "0" : is_one_of(value, known.values))) {
      continue;
    }
    Finding& finding =
        node.report(Id::nccl_debug_env, is_harmless(node, known) ? Severity::info : known.severity,
                    {"workload", {}, "", std::string(known.name)},
                    fmt::format("set to {}, it {}", found->second.value, known.effect), {found->second.from});
    if (finding.severity == Severity::info) {
      finding.layer = Layer::app;
    } else {
      finding.layer = known.layer;
    }
    node.checked(Layer::app, "variables");
  }
}

// CUDA stops at the first entry that is no device.
size_t visible_count(std::string_view list, size_t present) {
  size_t count = 0;
  for (const std::string_view entry : split(list, ',')) {
    const auto index = parse_number<unsigned>(entry);
    if (index ? present > 0 && *index >= present
              : !trim(entry).starts_with("GPU-") && !trim(entry).starts_with("MIG-")) {
      break;
    }
    ++count;
  }
  return count;
}

void judge_visibility(Case& node) {
  const Facts& facts = node.facts;
  const AppFacts& app = facts.app;
  const size_t present = std::max(
      facts.listed_gpus(), static_cast<size_t>(std::clamp(value_of(facts.attached_gpus).value_or(0), 0.0, 1024.0)));
  std::vector<Evidence> evidence;
  std::optional<size_t> visible;
  size_t devices = present;
  for (const GpuFacts& gpu : facts.gpus) {
    if (gpu.vendor == Vendor::amd) {
      devices += static_cast<size_t>(std::clamp(gpu.get(Detail::instances).value_or(1), 1.0, 64.0)) - 1;
    }
  }
  for (const auto& [name, variable] : app.variables) {
    // An empty variable hides all on NVIDIA, and none on ROCm.
    const bool counts =
        name == "CUDA_VISIBLE_DEVICES" ||
        (is_one_of(name, "HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL") && !variable.value.empty());
    if (counts) {
      visible = std::min(visible.value_or(SIZE_MAX), visible_count(variable.value, devices));
      evidence.push_back(variable.from);
    }
  }
  std::string who = "the variables leave";
  if (app.torch_devices) {
    who = "PyTorch sees";
    visible = static_cast<size_t>(std::clamp(app.torch_devices->value, 0.0, 1024.0));
    evidence.insert(evidence.begin(), app.torch_devices->from);
  }
  if (!visible || (*visible > 0 && present == 0)) {
    return;
  }
  node.checked(Layer::app, "visible GPUs");
  if (*visible > 0 && *visible >= present) {
    return;
  }
  const std::string of = present > 0 ? fmt::format(" of the driver's {}", present) : "";
  Finding& finding = node.report(
      Id::app_hidden_gpus, warning, {},
      fmt::format("{} {}{}", who, *visible == 0 ? "no GPU" : counted(static_cast<double>(*visible), "GPU"), of),
      evidence);
  const bool assigned = std::ranges::any_of(app.variables, [](const auto& entry) {
    return is_one_of(entry.first, "SLURM_JOB_ID PBS_JOBID LSB_JOBID LOCAL_RANK");
  });
  const bool with_mig =
      std::ranges::any_of(facts.gpus, [](const GpuFacts& gpu) { return gpu.get(Field::mig_mode) == 1; });
  if ((assigned && evidence.size() > (app.torch_devices ? 1U : 0U)) || (with_mig && *visible > 0)) {
    excuse(finding, Remedy::none,
           with_mig ? "A process can use only one MIG device." : "The scheduler or the launcher has assigned these.");
  } else if (evidence.size() == 1 && app.torch_devices) {
    finding.action =
        "Look at CUDA_VISIBLE_DEVICES in the job, at the GPUs that its container was given, and at PyTorch's build.";
  }
}

std::pair<unsigned, unsigned> cuda_release(std::string_view text) {
  const auto [major, minor] = cut(text, ".");
  return {parse_number<unsigned>(major).value_or(0), parse_number<unsigned>(cut(minor, ".").first).value_or(0)};
}

void judge_cuda(Case& node, std::string_view what, const std::optional<Text>& built_for) {
  const auto& driver = node.facts.driver_cuda;
  if (!built_for) {
    return;
  }
  if (built_for->value == "none") {
    node.report(Id::app_cuda_mismatch, warning, {}, "PyTorch is built without GPU support", {built_for->from})
        .advise(Remedy::configure, "Install a CUDA or ROCm build of PyTorch.")
        .variant = what;
    return;
  }
  if (!driver) {
    node.gap(Layer::app, "the driver's CUDA version is not known; nvidia-smi shows it");
    return;
  }
  node.checked(Layer::app, fmt::format("{}'s CUDA", what));
  const auto wanted = cuda_release(built_for->value);
  const auto offered = cuda_release(driver->value);
  if (wanted > offered) {
    Finding& finding = node.report(
        Id::app_cuda_mismatch, warning, {},
        fmt::format("{} is for CUDA {}, and the driver runs up to {}", what, built_for->value, driver->value),
        {built_for->from, driver->from});
    finding.variant = what;
    finding.action += " Ignore this if the job uses NVIDIA's cuda-compat package, as NGC containers do.";
    if (wanted.first == offered.first) {
      excuse(finding, Remedy::none,
             "Within one major version that works, but for code that is compiled from PTX as it runs.");
    }
  }
}

}  // namespace

void judge_app(Case& node) {
  // A machine without a GPU has no GPU job to judge.
  if (node.is_live() && node.facts.gpus.empty()) {
    return;
  }
  judge_limits(node);
  judge_switches(node);
  if (!node.facts.app.variables.empty() && node.facts.nccl_logs.empty()) {
    node.checked(Layer::app, "variables");
  }
  judge_visibility(node);
  judge_cuda(node, "the toolkit", node.facts.app.toolkit_cuda);
  judge_cuda(node, "PyTorch", node.facts.app.torch_cuda);
}

}  // namespace gpusleuth::doctor
