// What nvidia-smi, rocm-smi and amd-smi print in place of their output.

#include "base/strings/pattern.hpp"
#include "formats/paste/parser_factories.hpp"
#include "model/facts/setup_message.hpp"

namespace gpusleuth::paste {
namespace {

using ProblemKind = DriverProblem::Kind;

struct ToolError {
  std::string_view phrases;  // separated by bars
  Vendor vendor;
  ProblemKind kind;
};

// The first match counts.
constexpr auto kToolErrors = std::to_array<ToolError>({
    {"Driver/library version mismatch|nvml error: driver/library version mismatch", Vendor::nvidia,
     ProblemKind::mismatch},
    {"couldn't communicate with the NVIDIA driver|NVIDIA-SMI has failed|NVML: Driver Not Loaded|"
     "nvml error: driver not loaded|ERROR: NVIDIA driver is not loaded",
     Vendor::nvidia, ProblemKind::not_loaded},
    {"No devices were found", Vendor::nvidia, ProblemKind::no_devices},
    {"Failed to initialize NVML: Unknown Error", Vendor::nvidia, ProblemKind::unknown_error},
    {"Failed to initialize NVML", Vendor::nvidia, ProblemKind::other},
    {"amdgpu not found in modules|driver not initialized (amdgpu|Drivers not loaded (amdgpu|ROCk module is NOT l",
     Vendor::amd, ProblemKind::not_loaded},
    {"No AMD GPUs specified|Unable to detect any GPU devices", Vendor::amd, ProblemKind::no_devices},
});

constexpr std::string_view kContainerCommands = "docker |podman |nerdctl |kubectl |crictl ";

class SmiErrorParser final : public Parser {
 public:
  using Parser::Parser;

  Recognition parse_line(const Line& line) override {
    static const Pattern no_handle(
        R"((?i)device handle for gpu ?(?:(\d+): )?([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.\d)?)");
    if (contains(line.text, "device handle for")) {
      const Match match = no_handle.find(line.text);
      GpuFacts gpu{.index = match.whole(1), .pci = PciAddress::parse(match[2]), .has_no_handle = true};
      gpu.trouble = {contains(line.text, "GPU is lost") ? GpuState::lost : GpuState::missing, line.evidence()};
      section().facts("nvidia-smi").add(std::move(gpu));
      return Recognition::certain;
    }
    if (read_gpu_warning(line)) {
      return Recognition::certain;
    }
    for (const ToolError& error : kToolErrors) {
      if (contains_any(line.text, error.phrases)) {
        const std::string_view format = error.vendor == Vendor::amd ? "rocm-smi" : "nvidia-smi";
        Facts& facts = section().facts(format);
        if (contains_any(line.text, "Insufficient Permissions|blocked by the operating system")) {
          facts.gaps.push_back({Layer::gpu, "nvidia-smi is not allowed to open the GPUs: " + line.evidence().text});
        } else {
          facts.add(DriverProblem{error.kind, line.evidence(), error.vendor});
        }
        if (error.kind == ProblemKind::unknown_error && contains_any(section().command(), kContainerCommands)) {
          add_setup_message(facts, {SetupFault::container_lost_gpus, {}, line.evidence()});
        }
        return Recognition::certain;
      }
    }
    return possible_if(line.continues && line.text.starts_with("NVML library version"));
  }

 private:
  // The brackets are those of --query-gpu's CSV, whose other cells have no fixed meaning.
  bool read_gpu_warning(const Line& line) {
    static const Pattern address(R"([0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}\.\d)");
    if (!contains_any(line.text, "infoROM is corrupted|[GPU requires reset]|[GPU is lost]")) {
      return false;
    }
    GpuFacts gpu{.pci = PciAddress::parse(address.find(line.text)[0])};
    if (contains(line.text, "infoROM")) {
      gpu.set(GpuDetail::inforom_corrupt, 1, line.evidence());
    } else {
      gpu.trouble = {contains(line.text, "is lost") ? GpuState::lost : GpuState::reset_required, line.evidence()};
    }
    section().facts("nvidia-smi").add(std::move(gpu));
    return true;
  }
};

}  // namespace

std::unique_ptr<Parser> make_smi_error_parser(OutputSection& section) {
  return std::make_unique<SmiErrorParser>(section);
}

}  // namespace gpusleuth::paste
