// Rules about the environment that a job runs in: its limits, its variables and its CUDA version.

#include <algorithm>

#include "base/text.hpp"
#include "doctor/host_check.hpp"

namespace gpusleuth::doctor {
namespace {

constexpr double kGib = 1024 * kBytesPerMib;

std::string in_units(double bytes) {
  if (bytes < kBytesPerMib) {
    return fmt::format("{:.0f} KiB", bytes / 1024);
  }
  return fmt::format("{:.0f} MiB", bytes / kBytesPerMib);
}

void judge_limits(HostCheck& node) {
  constexpr double kNearlyFull = 64 * kBytesPerMib;
  const AppFacts& app = node.facts.app;
  if (app.shm_bytes) {
    node.checked(Layer::app, "/dev/shm");
    if (app.shm_bytes->value < kGib) {
      node.report(Id::app_shm_small, warning, {}, "/dev/shm has a size of only " + in_units(app.shm_bytes->value),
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

// An environment variable that can slow a job down.
struct DebugVariable {
  std::string_view name;
  std::string_view values;  // those that do harm, in upper case and separated by blanks; empty for all but 0
  Severity severity;
  Layer layer;
  std::string_view effect;  // completes "it is set to 1, which ..."

  [[nodiscard]] bool is_harmful_value(const std::string& value) const {
    if (value.empty()) {
      return false;
    }
    if (values.empty()) {
      return value != "0";
    }
    return is_one_of(upper_case(value), values);
  }
};

// clang-format off
constexpr auto kDebugVariables = std::to_array<DebugVariable>({
    {"NCCL_P2P_DISABLE", "", warning, Layer::nccl, "stops NCCL from using NVLink and PCIe P2P"},
    {"NCCL_P2P_LEVEL", "0 LOC", warning, Layer::nccl, "stops NCCL from using NVLink and PCIe P2P"},
    {"NCCL_SHM_DISABLE", "", warning, Layer::nccl, "stops NCCL from using shared memory"},
    {"NCCL_IB_DISABLE", "", warning, Layer::nccl_multi, "makes NCCL use TCP between nodes"},
    {"NCCL_NET", "SOCKET", warning, Layer::nccl_multi, "makes NCCL use TCP between nodes"},
    {"NCCL_NET_GDR_LEVEL", "0 LOC", warning, Layer::gdr, "turns GPUDirect RDMA off"},
    {"NCCL_DEBUG", "TRACE", warning, Layer::app, "logs every call"},
    {"CUDA_LAUNCH_BLOCKING", "", warning, Layer::app, "makes the CPU wait for every kernel"},
    {"HIP_LAUNCH_BLOCKING", "", warning, Layer::app, "makes the CPU wait for every kernel"},
    {"AMD_SERIALIZE_KERNEL", "", warning, Layer::app, "makes the CPU wait for every kernel"},
    {"TORCH_DISTRIBUTED_DEBUG", "DETAIL", warning, Layer::app, "checks every collective across all ranks"},
    {"NCCL_NVLS_ENABLE", "0", Severity::info, Layer::nccl, "slows all_reduce by up to a quarter on Hopper or newer GPUs with NVSwitches"},
    {"NCCL_ALGO", "", Severity::info, Layer::nccl, "overrides NCCL's choice of algorithm"},
    {"NCCL_PROTO", "", Severity::info, Layer::nccl, "overrides NCCL's choice of protocol"},
});
// clang-format on

// Where there is no fast path, turning it off costs nothing.
bool is_harmless(const HostCheck& node, const DebugVariable& known) {
  if (known.name.starts_with("NCCL_P2P")) {
    return node.model().consumer || (node.is_live() && node.facts.listed_gpus() < 2);
  }
  if (known.layer != Layer::nccl_multi && known.layer != Layer::gdr) {
    return false;
  }
  if (node.is_live()) {
    return std::ranges::none_of(node.facts.ports, &RdmaPort::is_active);
  }
  const auto& logs = node.facts.nccl_logs;
  return !logs.empty() && std::ranges::all_of(logs, [](const NcclLog& log) { return log.nodes == 1U; });
}

void judge_debug_variables(HostCheck& node) {
  for (const DebugVariable& known : kDebugVariables) {
    const auto found = node.facts.app.variables.find(std::string(known.name));
    if (found == node.facts.app.variables.end() || !known.is_harmful_value(found->second.value)) {
      continue;
    }
    Finding& finding =
        node.report(Id::nccl_debug_env, known.severity, {"workload", {}, "", std::string(known.name)},
                    fmt::format("it is set to {}, which {}", found->second.value, known.effect), {found->second.from});
    finding.layer = known.layer;
    if (known.severity == Severity::info || is_harmless(node, known)) {
      finding.severity = Severity::info;
      finding.layer = Layer::app;
    }
    node.checked(Layer::app, "variables");
  }
}

// `present` is the number of devices, or 0 if it is not known.
bool names_a_device(std::string_view entry, size_t present) {
  if (const auto index = parse_number<unsigned>(entry)) {
    return present == 0 || *index < present;
  }
  return trim(entry).starts_with("GPU-") || trim(entry).starts_with("MIG-");
}

// How many devices a list such as CUDA_VISIBLE_DEVICES leaves. CUDA stops at the first entry that names no device.
size_t visible_count(std::string_view list, size_t present) {
  size_t count = 0;
  for (const std::string_view entry : split(list, ',')) {
    if (!names_a_device(entry, present)) {
      break;
    }
    ++count;
  }
  return count;
}

// "2 GPUs of the driver's 8". `present` is 0 if it is not known.
std::string describe_visible(size_t visible, size_t present) {
  std::string words = "no GPU";
  if (visible > 0) {
    words = counted(static_cast<double>(visible), "GPU");
  }
  if (present > 0) {
    words += fmt::format(" of the driver's {}", present);
  }
  return words;
}

void judge_visibility(HostCheck& node) {
  const Facts& facts = node.facts;
  const AppFacts& app = facts.app;
  const size_t present = std::max(
      facts.listed_gpus(), static_cast<size_t>(std::clamp(value_of(facts.attached_gpus).value_or(0), 0.0, 1024.0)));
  std::vector<Evidence> evidence;
  std::optional<size_t> visible;
  size_t devices = present;
  for (const GpuFacts& gpu : facts.gpus) {
    if (gpu.vendor == Vendor::amd) {
      devices += static_cast<size_t>(std::clamp(gpu.get(GpuDetail::instances).value_or(1), 1.0, 64.0)) - 1;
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
  std::string who = "the environment variables let the job see";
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
  Finding& finding = node.report(Id::app_hidden_gpus, warning, {},
                                 fmt::format("{} {}", who, describe_visible(*visible, present)), evidence);
  const bool assigned = std::ranges::any_of(app.variables, [](const auto& entry) {
    return is_one_of(entry.first, "SLURM_JOB_ID PBS_JOBID LSB_JOBID LOCAL_RANK");
  });
  const bool with_mig =
      std::ranges::any_of(facts.gpus, [](const GpuFacts& gpu) { return gpu.get(Field::mig_mode) == 1; });
  const size_t of_torch = app.torch_devices ? 1 : 0;
  const bool has_variable = evidence.size() > of_torch;
  if (with_mig && (*visible > 0 || (assigned && has_variable))) {
    downgrade_to_info(finding, Remedy::none, "A process can use only one MIG device.");
  } else if (assigned && has_variable) {
    downgrade_to_info(finding, Remedy::none, "The scheduler or the launcher has assigned these GPUs to the job.");
  } else if (!has_variable) {
    finding.action =
        "Look at CUDA_VISIBLE_DEVICES in the job, at the GPUs that its container was given, and at PyTorch's build.";
  }
}

std::pair<unsigned, unsigned> cuda_release(std::string_view text) {
  const auto [major, minor] = cut(text, ".");
  return {parse_number<unsigned>(major).value_or(0), parse_number<unsigned>(cut(minor, ".").first).value_or(0)};
}

void judge_cuda(HostCheck& node, std::string_view what, const std::optional<Text>& built_for) {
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
    node.not_checked(Layer::app, "the driver's CUDA version is not known; nvidia-smi shows it");
    return;
  }
  node.checked(Layer::app, fmt::format("{}'s CUDA", what));
  const auto wanted = cuda_release(built_for->value);
  const auto offered = cuda_release(driver->value);
  if (wanted > offered) {
    Finding& finding = node.report(Id::app_cuda_mismatch, warning, {},
                                   fmt::format("{} is built for CUDA {}, but the driver supports only up to {}", what,
                                               built_for->value, driver->value),
                                   {built_for->from, driver->from});
    finding.variant = what;
    finding.action += " Ignore this if the job uses NVIDIA's cuda-compat package, as NGC containers do.";
    if (wanted.first == offered.first) {
      downgrade_to_info(
          finding, Remedy::none,
          "This works within one major version of CUDA, except for code that is compiled from PTX at run time.");
    }
  }
}

}  // namespace

void judge_app(HostCheck& node) {
  // A machine without a GPU has no GPU job to judge.
  if (node.is_live() && node.facts.gpus.empty()) {
    return;
  }
  judge_limits(node);
  judge_debug_variables(node);
  if (!node.facts.app.variables.empty() && node.facts.nccl_logs.empty()) {
    node.checked(Layer::app, "variables");
  }
  judge_visibility(node);
  judge_cuda(node, "the toolkit", node.facts.app.toolkit_cuda);
  judge_cuda(node, "PyTorch", node.facts.app.torch_cuda);
}

}  // namespace gpusleuth::doctor
