#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/hardware/pci_address.hpp"

namespace gpusleuth {

// A recovery is no fault: a driver that loaded, or a reset that worked.
enum class EventKind : uint8_t { xid, sxid, aer, nvidia_driver, amd_driver, recovery };
enum class EventOrigin : uint8_t { kernel_log, nvml };

// The Event::variant of a vague line that the driver logs beside a more exact one. It is judged only if the exact line
// is missing, as in a log that went through grep.
inline constexpr auto kEcho = "echo";

// The values of Event::variant for an NVLink 5 Xid. The variant is empty if only the code is known, as from NVML or
// DCGM.
namespace xid_variants {
inline constexpr auto kFatal = "fatal";
inline constexpr auto kFatalWithoutReset = "fatal_without_reset";
inline constexpr auto kNonfatal = "nonfatal";
inline constexpr auto kUnstated = "unstated";  // the line is cut; also for an Xid 154
}  // namespace xid_variants

// One thing that a GPU driver or the PCIe hardware reported at one moment, such as an Xid.
struct Event {
  EventKind kind = EventKind::xid;
  std::optional<PciAddress> pci;     // old amdgpu messages name no device
  unsigned code = 0;                 // of an Xid or SXid
  std::string detail;                // the severity of an SXid or AER, or the name of a driver event
  std::optional<unsigned> instance;  // the MIG instance that an Xid is confined to
  EventOrigin origin = EventOrigin::kernel_log;
  double time = 0;            // Unix seconds
  bool before_start = false;  // already in the kernel log when the agent started

  // Only the kernel log gives these.
  std::string variant;  // one of the above, the cause that an Xid 45 names, or the action that an Xid 154 asks for
  std::optional<unsigned> pid;
  std::string process;
  double weight = 1;             // the errors that the line stands for; 0 if it only adds to the event before
  std::optional<double> uptime;  // seconds since the boot
  std::string text;              // the line itself
};

}  // namespace gpusleuth
