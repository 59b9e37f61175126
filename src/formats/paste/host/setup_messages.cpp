// The lines in which tools and services report a fault in a node's set-up. To add one, add a row to kSignatures.

#include "formats/paste/host/setup_messages.hpp"

#include <deque>

#include "base/strings/pattern.hpp"
#include "model/facts/setup_message.hpp"

namespace gpusleuth::paste {
namespace {

struct Signature {
  std::string_view format;
  SetupFault fault;
  std::string_view pattern;  // its groups are the message's values
};

using enum SetupFault;

// The first match counts.
// clang-format off
constexpr auto kSignatures = std::to_array<Signature>({
    {"fabric-manager", fabric_version, R"(driver interface version ([\d.]{3,20}) do\S+ (?:not )?match with (?:the )?driver version (\d+(?:\.\d+){1,3}))"},
    {"fabric-manager", fabric_no_switch, R"(request to query NVSwitch device)"},
    {"fabric-manager", fabric_failed, R"(fabricmanager\.service(?:: Failed with result| failed because)|Failed to start .{0,40}NVIDIA fabric manager)"},
    {"fabric-manager", fabric_failed, R"(^× nvidia-fabricmanager\.service|fabricmanager\.service +loaded +failed|ExecStart=\S*fabricmanager.{0,120}\(code=exited, status=[1-9]|failed to acquire required privileges to access NVSwitch)"},
    {"fabric-manager", fabric_ready, R"(Successfully configured all the available .{0,20}NVSwitches|Started .{0,40}NVIDIA fabric manager)"},

    {"modprobe", module_unsigned, R"(could not insert '(nvidia|amdgpu)(?:_current|_\d+|_uvm|_drm|_modeset)?': (?:Key was rejected|Required key not available))"},
    {"modprobe", module_not_permitted, R"(could not insert '(nvidia|amdgpu)\w{0,16}': Operation not permitted)"},
    {"modprobe", module_not_built, R"(FATAL: Module (nvidia|amdgpu)(?:-current(?:-open)?)? not found)"},
    {"modprobe", uvm_not_loaded, R"(FATAL: Module nvidia(?:-current)?[-_]uvm not found|Could not load UVM kernel module|could not insert 'nvidia\w*_uvm': (?:Unknown symbol|Invalid argument|Exec format))"},
    {"modprobe", module_not_built, R"(could not insert '(nvidia|amdgpu)(?:_current|_\d+)?': (?:Exec format error|Invalid module format|Unknown symbol))"},
    {"modprobe", module_does_not_load, R"(could not insert '(nvidia|amdgpu)(?:_current|_\d+|_uvm|_drm|_modeset)?': No such device)"},
    {"modprobe", module_does_not_load, R"((?:could not insert module \S*/|FATAL: Error inserting )(nvidia|amdgpu)(?:\.ko\S*|\w* \(\S+\)): (?:No such device|Unknown symbol|Invalid module format))"},
    {"nvidia-installer", module_does_not_load, R"(ERROR: Unable to load the kernel module '(nvidia)[\w-]*\.ko')"},
    {"nvidia-installer", module_without_headers, R"(Could not resolve Linux kernel version|ERROR: Unable to find the kernel source tree)"},
    {"nvidia-installer", module_without_compiler, R"((?:ERROR|Error): Unable to find the development tool \W\w+\W in your path)"},
    {"nvidia-installer", module_build_failed, R"(ERROR: (?:An error occurred while performing the step: "Building kernel|The nvidia kernel module was not created|Unable to build the NVIDIA kernel module|Failed to run \S*dkms build -m nvidia))"},
    {"nvidia-installer", driver_in_use, R"(Could not unload NVIDIA driver kernel modules|ERROR: An NVIDIA kernel module \S+ appears to (?:already be|be already))"},
    {"nvidia-installer", installer_finds_no_gpu, R"(You do not appear to have an NVIDIA GPU supported by)"},
    {"dkms", module_build_failed, R"((?:Consult /var/lib/dkms/|dpkg: error processing package )(nvidia|amdgpu)(?:\S*/make\.log|\S*-dkms))"},
    {"nvidia-persistenced", module_without_devices, R"(Failed to query NVIDIA devices\. Please ensure)"},
    {"nvidia-installer", module_unsigned, R"(Kernel module load error: (?:Key was rejected|Required key not available))"},
    {"nvidia-installer", module_not_permitted, R"(Kernel module load error: Operation not permitted)"},
    {"nvidia-installer", not_probed, R"(ERROR: The Nouveau kernel driver is currently in use)"},
    {"nvidia-smi", library_missing, R"(NVIDIA-SMI couldn't find libnvidia-ml\.so)"},
    {"nvidia-smi", access_blocked, R"(Failed to initialize NVML: GPU access blocked by the operating system)"},

    {"rocminfo", kfd_denied, R"(Unable to open /dev/kfd read-write: Permission denied|open /dev/kfd: permission denied|is missing the following required groups: \W*(?:render|video)|Permission needed to access required GPU device node)"},
    {"rocminfo", kfd_absent, R"(Unable to open /dev/kfd read-write: (?:No such file|Operation not permitted))"},
    {"rocminfo", kfd_unusable, R"(Unable to open /dev/kfd read-write: (?:Cannot allocate|Invalid argument|Bad address|Resource temp))"},
    {"rocminfo", rocm_cannot_start, R"(hsa api call failure at.{0,200}rocminfo\.cc)"},

    {"container-runtime", kfd_not_on_host, R"(adding custom device \W{0,3}/dev/kfd\W{0,3}: no such file)"},
    {"container-runtime", image_needs_cuda, R"(requirement error: unsatisfied condition: cuda ?>= ?(\d+\.\d+))"},
    {"container-runtime", cuda_driver_too_old, R"(requirement error: unsatisfied condition: (?:driver|brand)|was detected and compatibility mode is UNAVAILABLE)"},
    {"container-runtime", image_lacks_gpu, R"(ERROR: No supported GPU\(s\) detected to run this container)"},
    {"container-runtime", library_missing, R"(nvidia-container-cli\S* initialization error: (?:load library failed|cannot open shared))"},
    {"container-runtime", toolkit_finds_no_driver, R"(nvidia-container-cli\S* initialization error: (?:driver (?:rpc )?error|WSL environment)|could not start driver service: )"},
    {"container-runtime", unknown_device, R"(nvidia-container-cli\S* device error: .{0,80}unknown device)"},
    {"container-runtime", plugin_lost_gpu, R"((?i:nvml(?: error)?: GPU is lost))"},
    {"container-runtime", toolkit_without_cgroups, R"(nvidia-container-cli\S* mount error: .{0,200}(?:BPF_CGROUP_DEVICE\) failed: operation not permitted|devices\.allow: (?:permission denied|operation not permitted)))"},
    {"container-runtime", toolkit_failed, R"(nvidia-container-cli\S* (?:mount|ldcache|container|permission|detection|device) error: )"},
    {"container-runtime", no_container_toolkit, R"(could not select device driver \S+ with capabilities: \[\[.{0,40}(?:gpu|compute|utility)|(?i:unknown (?:or invalid runtime name:|runtime specified) nvidia)|no runtime for \W{1,3}nvidia\W{1,3} is configured|nvidia-container-(?:runtime|cli|toolkit)\S*: (?:executable file not found|no such file))"},
    {"container-runtime", no_container_toolkit, R"((?:RuntimeHandler|RuntimeClass|OCI runtime) \W{1,4}nvidia\W{1,4} not (?:supported|found)|failed to find runtime handler nvidia|Command not found: nvidia-container-cli)"},
    {"container-runtime", persistenced_socket_missing, R"((?:mount|stat).{0,200}/nvidia-persistenced/socket\W{1,4} [Nn]o such file)"},
    {"container-runtime", stale_cdi, R"((?:crun: cannot stat|error stat'ing file|failed to fulfil mount request: open|error mounting) \W{0,4}(/[\w./-]{0,200}(?:lib\w*nvidia|libcuda|libnvcuvid|libnvoptix|/nvidia)[\w./-]{0,80})[^\w./-].{0,400}(?:[Nn]o such file or directory: (?:OCI|unknown)|o such file or directory"?$))"},
    {"container-runtime", stale_cdi, R"(failed to stat CDI host device \W{0,4}(/dev/(?:nvidia|dri/)[\w/-]{0,40}))"},
    {"container-runtime", device_file_missing, R"((?:adding custom device|lstat) \W{0,4}\S{0,40}?(/dev/nvidia[\w/-]{0,40})\W{0,4}: no such file)"},
    {"container-runtime", runtime_without_cdi, R"(stat nvidia\.com/gpu=\S+ no such file)"},
    {"container-runtime", toolkit_failed, R"(error executing hook \S*nvidia-|nvidia-container-runtime did not terminate successfully|nvidia-container-cli\S* initialization error: (?:change root failed|privilege change failed|nvml error: (?:insufficient perm|unknown error)))"},
    {"container-runtime", apptainer_without_driver, R"(Could not find any (?:nv|NVIDIA) (?:files|libraries|binaries) on this host)"},
    {"container-runtime", dcgm_without_nvml, R"((?:^|hostengine: )Error: Failed to initialize NVML(?:$| \[)|Cannot init NVML library; err: ERROR_LIBRARY_NOT_FOUND)"},
    {"container-runtime", no_cdi_device, R"(unresolvable CDI devices \S*nvidia\.com/|failed to discover GPU vendor from CDI)"},
    {"container-runtime", container_lacks_smi, R"(nvidia-smi\W{1,5}: executable file not found)"},
    {"container-runtime", container_without_gpus, R"(WARNING: The NVIDIA Driver was not detected)"},

    // The entry point of NVIDIA's images, Ollama and llama.cpp. They go on without a GPU, so lesser errors are no fault.
    {"cuda-tool", cuda_not_ready, R"(\(error 802\) \]\]|(?:library init failure|cuInit err): 802\b)"},
    {"cuda-tool", cuda_driver_mismatch, R"(\(error 803\) \]\]|(?:library init failure|cuInit err): 803\b|failed to initialize CUDA: system has unsupported)"},
    {"cuda-tool", fell_back_to_cpu, R"(kernel version ([\d.]{3,20}) does not match DSO version ([\d.]{3,20}))"},
    {"cuda-tool", cuda_no_forward_compat, R"(\(error 804\) \]\]|(?:library init failure|cuInit err): 804\b|failed to initialize CUDA: forward compatibility)"},
    {"cuda-tool", cuda_cannot_start, R"(\(error 999\) \]\]|(?:library init failure|cuInit err): 999\b|failed to initialize CUDA: unknown error|allocate device vector A \(error code unknown error)"},
    {"cuda-tool", torch_without_nvml, R"(UserWarning: Can't initialize NVML)"},
    {"cuda-tool", container_lost_gpus, R"(cuda driver library failed to get device context 800)"},

    {"device-plugin", plugin_xid, R"(XidCriticalError: Xid=(\d{1,4}) on )"},
    {"device-plugin", plugin_withdrew_gpu, R"('nvidia\.com/[\w.-]+' device marked unhealthy)"},
    {"device-plugin", plugin_without_nvml, R"(could not load NVML library|Incompatible (?:strategy|platform) detected|nvml init failed: ERROR_LIBRARY_NOT_FOUND|If this is a GPU node, did you )"},
    {"device-plugin", plugin_finds_none, R"(No devices found\. Waiting indefinitely)"},
    {"device-plugin", plugin_mig_layout, R"(with migEnabled=true was not configured correctly|invalid MIG configuration|(?i:more than one MIG device type present on node)|must all be configured with the same migEnabled)"},
    {"device-plugin", plugin_mig_denied, R"(error getting device memory info: Insufficient Permissions)"},
    {"device-plugin", plugin_not_registered, R"(Could not register device plugin: )"},
    {"device-plugin", plugin_registered, R"(Registered device plugin (?:for \S+ )?with Kubelet)"},
    {"device-plugin", plugin_failed, R"(error starting plugins: (?:error (?:getting|creating) plugin|unable to (?:add default|validate|load config)))"},
    {"kubectl", operator_waits, R"(cannot statx? \W{0,3}/run/nvidia/validations/\.driver-ctr-ready|failed to validate the driver, retrying)"},
    {"kubectl", gpu_pod_fails, R"(((?:nvidia|amdgpu)-(?:device-plugin|driver-daemonset|container-toolkit|(?:operator|cuda)-validator))\S* +\d+/\d+ +(?:Init:)?(?:CrashLoopBackOff|\w*Error|ImagePullBackOff|ErrImagePull)\b)"},
    {"kubectl", gpu_pod_fails, R"(Back-off restarting failed container[ =](nvidia-(?:device-plugin|driver|container-toolkit))-ctr)"},
    {"kubectl", pod_refused, R"((?:cannot allocate (?:unhealthy|unregistered) devices?|number of devices unavailable for) (?:nvidia|amd)\.com/)"},
    {"kubectl", allocation_failed, R"(Allocate failed due to (?:rpc error|device plugin ))"},
    {"kubectl", pod_unschedulable, R"([Ii]nsufficient (?:nvidia|amd)\.com/)"},

    {"slurm", slurm_without_library, R"(fatal: We were configured (?:to autodetect|with) (?:nvml|rsmi) functionality|(?:configured with nvml functionality|Configured with rsmi), but that lib wasn't found|configured to autodetect (?:nvml|rsmi) functionality, but we weren't able)"},
    {"slurm", slurm_no_device_file, R"(can't stat gres\.conf file (/dev/(?:nvidia|dri/)[\w/-]{0,40}))"},
    {"slurm", slurm_bad_gres, R"(fatal: gres\.conf (?:duplicate records for gpu|for gpu, some records have)|fatal: Invalid GRES (?:data|record) for gpu)"},
    {"slurm", slurm_fileless_gpu, R"(Ignoring file-less GPU \S+ from final GRES list)"},
});

// An error of CUDA, by its number, its two names and its text.
struct CudaError {
  SetupFault fault;
  std::string_view spellings;
};

constexpr auto kCudaErrors = std::to_array<CudaError>({
    {cuda_not_ready, "|802|cuda_error_system_not_ready|system not yet initialized|"},
    {cuda_driver_mismatch, "|803|cuda_error_system_driver_mismatch|system has unsupported display driver / cuda driver combination|"},
    {cuda_no_forward_compat, "|804|cuda_error_compat_not_supported_on_device|forward compatibility was attempted on non supported hw|"},
    {cuda_driver_too_old, "|35|cuda driver version is insufficient for cuda runtime version|"},
    {cuda_device_unavailable, "|46|all cuda-capable devices are busy or unavailable|"},
    {cuda_cannot_start, "|3|initialization error|"},
    // 38 is its number before CUDA 10.1.
    {cuda_no_device, "|100|38|cuda_error_no_device|no cuda-capable device is detected|"},
});

// How deviceQuery, the other samples, nccl-tests, nvbandwidth and the container toolkit print one. A job's own ways
// are left to the reader of jobs' logs.
constexpr std::string_view kCudaErrorForms =
    R"(cudaGetDeviceCount returned (\d+)$|CUDA error at \S+ code=(\d+)\(cuda|\(error code ([\w /-]+)\)!|)"
    R"(Test CUDA failure \S+ '([^']+)'|\[(CUDA_ERROR_\w+)\] .* in expression|)"
    R"(nvidia-container-cli\S* \w+ error: cuda error: ([\w /-]+)|^-> ([\w /-]+)$|^cuInit\S* (?:returned|failed)\D{0,20}(\d+))";
// clang-format on

// Most lines have no signature, and one pass over them shows that.
bool has_any_signature(std::string_view text) {
  static const Pattern any([] {
    std::string all(kCudaErrorForms);
    for (const Signature& signature : kSignatures) {
      all += fmt::format("|{}", signature.pattern);
    }
    // A pattern may have only a few groups that capture, and this one needs none. It may also match too much, so it
    // drops the bounds of repetitions, which RE2 would unroll into megabytes.
    return Pattern(R"(\\.|\(\??|\{\d+,\d+\})").replace(all, [](std::string_view token) -> std::string {
      if (token.starts_with('{')) {
        return "*";
      }
      if (token == "(") {
        return "(?:";
      }
      return std::string(token);
    });
  }());
  return any.find(text).found;
}

struct Recognised {
  std::string_view format;
  SetupFault fault{};
  Match match;
};

std::optional<Recognised> recognise_cuda_error(std::string_view text) {
  static const Pattern forms(kCudaErrorForms);
  const Match match = forms.find(text);
  const std::string spelling = lower_case(join(std::span(match.groups).subspan(1), ""));
  const Match without_values{true, {match[0]}};
  for (const CudaError& error : kCudaErrors) {
    if (contains(error.spellings, fmt::format("|{}|", spelling))) {
      return Recognised{"cuda-tool", error.fault, without_values};
    }
  }
  // The unknown error points to the set-up only if the very first call gives it. 30 is its old number.
  if (match[1] == "999" || match[1] == "30" || match[6] == "unknown error") {
    return Recognised{"cuda-tool", cuda_cannot_start, without_values};
  }
  return std::nullopt;
}

std::optional<Recognised> recognise(std::string_view text) {
  if (!has_any_signature(text)) {
    return std::nullopt;
  }
  static const std::deque<Pattern> patterns = [] {
    std::deque<Pattern> compiled;
    for (const Signature& signature : kSignatures) {
      compiled.emplace_back(signature.pattern);
    }
    return compiled;
  }();
  for (size_t at = 0; at < kSignatures.size(); ++at) {
    if (const Match match = patterns[at].find(text)) {
      return Recognised{kSignatures.at(at).format, kSignatures.at(at).fault, match};
    }
  }
  return recognise_cuda_error(text);
}

}  // namespace

bool is_setup_message(std::string_view text) { return recognise(text).has_value(); }

bool read_setup_message(OutputSection& section, const Line& line) {
  constexpr size_t kLongestPreamble = 40;
  static const Pattern uuid(R"((?:Device=|unhealthy: )((?:GPU|MIG)-[\w-]{1,48}))");
  static const Pattern syslog_host(R"(^(?:\S+ +\d+ [\d:]{8}|\d{4}-\S+) ([\w.-]{1,253}) [\w.-]+\[\d+\]: )");
  const auto found = recognise(line.text);
  if (!found) {
    return false;
  }
  // A runtime wraps the message in hundreds of characters of its own, which would fill the quotation.
  Line quoted = line;
  if (const auto start = static_cast<size_t>(found->match[0].data() - line.text.data()); start > kLongestPreamble) {
    quoted.text.remove_prefix(start);
  }
  add_setup_message(section.facts(found->format, syslog_host.find(line.text)[1]),
                    {.fault = found->fault,
                     .values = {found->match.text(1), found->match.text(2)},
                     .from = quoted.evidence(),
                     .uuid = uuid.find(line.text).text(1)});
  return true;
}

}  // namespace gpusleuth::paste
