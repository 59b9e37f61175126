#include "model/hardware/xid.hpp"

#include <algorithm>
#include <array>

namespace gpusleuth {
namespace {

using enum Remedy;

constexpr XidInfo kUnknownXid{0, 0, "unknown", "Unknown Xid", inspect};

// The columns are those of XidInfo. Keep the rows in the order of their codes. The remedy alone decides the severity
// and the action, in advise_on_xid().
constexpr auto kXids = std::to_array<XidInfo>({
    {8, 8, "driver", "Channel idle timeout", restart_job},
    {11, 11, "application", "Bad push buffer", restart_job},
    {13, 13, "application", "Graphics engine exception", restart_job},
    {25, 25, "application", "Bad push buffer", restart_job},
    {31, 31, "application", "GPU page fault", restart_job},
    {32, 32, "application", "Bad push buffer", restart_job},
    {37, 38, "driver", "Driver firmware error", none},
    {39, 41, "driver", "Copy engine error", restart_job},
    {43, 43, "application", "Channel stopped after a fault", none},
    {44, 44, "driver", "Context switch fault", none},
    {45, 45, "informational", "Channel torn down", none},
    {46, 46, "driver", "GPU stopped after a timeout", reset_gpu},
    {48, 48, "hardware", "Double-bit ECC error", reset_gpu},
    {54, 54, "hardware", "Auxiliary power missing", inspect},
    {60, 60, "driver", "Video engine error", restart_job},
    {62, 62, "hardware", "Microcontroller halt", reset_gpu},
    {63, 63, "informational", "Row remap or page retirement recorded", none},
    {64, 64, "hardware", "Row remap failed", reset_gpu},
    {66, 67, "driver", "Illegal access by the driver", none},
    {68, 68, "driver", "Video engine error", restart_job},
    {69, 69, "application", "Graphics class error", restart_job},
    {70, 72, "driver", "Copy engine error", restart_job},
    {74, 74, "hardware", "NVLink error", reset_gpu},
    {75, 77, "driver", "Copy engine error", restart_job},
    {78, 78, "driver", "vGPU failed to start", configure},
    {79, 79, "hardware", "GPU has fallen off the bus", reboot},
    {80, 80, "application", "Corrupt data sent to the GPU", restart_job},
    {82, 84, "driver", "Video engine error", restart_job},
    {85, 85, "driver", "Copy engine error", restart_job},
    {86, 86, "driver", "Video engine error", restart_job},
    {88, 89, "driver", "Video engine error", restart_job},
    {92, 92, "hardware", "High single-bit ECC rate", watch},
    {93, 93, "informational", "InfoROM wear limit", none},
    {94, 94, "hardware", "Contained memory error", restart_job},
    {95, 95, "hardware", "Uncontained memory error", reset_gpu},
    {96, 105, "driver", "Video engine error", restart_job},
    {106, 107, "informational", "SMBPBI test message", none},
    {109, 109, "driver", "Context switch timeout", reset_gpu},
    {110, 110, "hardware", "Security fault", reset_gpu},
    {119, 119, "driver", "GSP RPC timeout", reset_gpu},
    {120, 120, "driver", "GSP error", reset_gpu},
    {121, 121, "hardware", "C2C link error", none},
    {122, 124, "hardware", "Access to the GPU's flash memory failed", inspect},
    {125, 125, "hardware", "InfoROM file system error", inspect},
    {126, 135, "driver", "Copy engine error", restart_job},
    {136, 136, "hardware", "Link training failed", reset_gpu},
    {137, 137, "application", "NVLink privilege error", none},
    {138, 138, "driver", "Deep learning accelerator error", inspect},
    {139, 139, "driver", "Video engine error", restart_job},
    {140, 140, "hardware", "Unrecovered ECC error", reset_gpu},
    {141, 141, "driver", "CUDA fast path error", none},
    {142, 142, "driver", "Video engine error", inspect},
    {143, 143, "hardware", "GPU initialisation failed", reset_gpu},
    {144, 150, "hardware", "NVLink 5 error", reset_gpu},
    {151, 151, "driver", "Key rotation error", reboot},
    {152, 153, "driver", "Deep learning accelerator error", none},
    {154, 154, "driver", "Recovery action changed", none},
    {155, 155, "driver", "NVLink software-defined error", reset_gpu},
    {156, 156, "hardware", "Resource retired", reset_gpu},
    {157, 157, "hardware", "Resource retirement failed", watch},
    {158, 158, "hardware", "Fatal timeout", reset_gpu},
    {159, 159, "hardware", "Error on the coherent link to the CPU", inspect},
    {160, 160, "hardware", "Memory channel retired", watch},
    {161, 161, "hardware", "Memory channel retirement failed", watch},
    {162, 165, "informational", "Power smoothing state", none},
    {166, 166, "driver", "NVLink encryption error", inspect},
    {167, 167, "hardware", "PCIe fatal timeout", reset_gpu},
    {168, 168, "hardware", "Reduced memory capacity", inspect},
    {169, 169, "hardware", "SEC2 halt", reset_gpu},
    {170, 170, "driver", "NVLink error in confidential computing", inspect},
    {171, 171, "informational", "The uncorrectable error was in DRAM", none},
    {172, 172, "informational", "The uncorrectable error was in SRAM", none},
    {173, 173, "hardware", "Fatal C2C link failure", inspect},
    {174, 174, "application", "Process killed after a channel reset", restart_job},
    {175, 175, "hardware", "Memory subsystem error", inspect},
    {176, 176, "hardware", "PCIe correctable errors", watch},
});

// For the Xids that need a person to look. An unknown code keeps the default action of gpu.xid.
void advise_inspection(Finding& finding, Remedy remedy) {
  if (finding.code == 54) {
    finding.advise(remedy, "Check the GPU's power cables.");
  } else if (finding.code == 159) {
    finding.advise(
        remedy, "If the GPU's jobs use unified memory, reset the GPU. Otherwise ignore this, unless it happens again.");
  } else if (&describe_xid(finding.code.value_or(0)) != &kUnknownXid) {
    finding.advise(remedy, "Check that the GPU's jobs still work, and send the vendor this report.");
  }
}

}  // namespace

const XidInfo& describe_xid(unsigned code) {
  const auto* found = std::ranges::find_if(kXids, [&](const XidInfo& x) { return x.first <= code && code <= x.last; });
  if (found == kXids.end()) {
    return kUnknownXid;
  }
  return *found;
}

void advise_on_xid(Finding& finding, Remedy remedy) {
  const bool application = describe_xid(finding.code.value_or(0)).category == "application";
  finding.severity = Severity::warning;
  switch (remedy) {
    case Remedy::none:
      finding.severity = Severity::info;
      finding.advise(remedy, "Ignore it.");
      break;
    case Remedy::watch:
      finding.advise(remedy, "The GPU can go on working. If this happens again, ask the vendor to look at it.");
      break;
    case Remedy::restart_job:
      if (application) {
        finding.severity = Severity::info;
        finding.advise(remedy,
                       "Restart the job, and look for its bug with compute-sanitizer. Suspect the GPU only if "
                       "different jobs get this error on it.");
      } else {
        finding.advise(remedy, "Restart the job. If other jobs get this error too, reset the GPU.");
      }
      break;
    case Remedy::reset_gpu:
      finding.severity = Severity::critical;
      finding.advise(remedy,
                     "Stop the GPU's jobs and reset it (nvidia-smi -r), or reboot. If this happens again, send the "
                     "vendor this report.");
      break;
    case Remedy::reboot:
      finding.severity = Severity::critical;
      finding.advise(remedy, "Drain the node and reboot it.");
      if (finding.code == 79) {
        finding.action = info(FindingId::gpu_fell_off_bus).action;
      }
      break;
    case Remedy::configure:
      finding.advise(remedy, "Install vGPU host and guest drivers whose versions are compatible.");
      break;
    default:
      advise_inspection(finding, remedy);
  }
}

}  // namespace gpusleuth
