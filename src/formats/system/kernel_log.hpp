#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "model/facts/event.hpp"

namespace gpusleuth {

// Returns the event that one kernel message reports, whatever stands before the message. An event that the kernel
// spreads over several lines is returned for one of them only. The event's time and text are left for the caller to
// set.
std::optional<Event> parse_kernel_message(std::string_view line);

// Whether the line is a harmless message of amdgpu that has a fault's words, as "0 new uncorrectable hardware errors".
bool only_looks_like_a_fault(std::string_view line);

// Reads the messages of one host. Beyond parse_kernel_message(), it uses what an event's other lines add: the address
// of a lost GPU, the process behind an amdgpu fault, and the severity of a PCIe error that the firmware handled.
class KernelMessages {
 public:
  // Call it for each message in order. A line that only adds to the event before returns that again, with weight 0.
  std::optional<Event> parse(std::string_view line);

 private:
  void follow_probing(std::string_view line, std::optional<Event>& event);
  std::optional<Event> follow_firmware_aer(std::string_view line);

  std::optional<PciAddress> probed_;     // the GPU that NVIDIA's driver last named while it was loading
  std::optional<PciAddress> left_out_;   // an old GPU that this driver does not serve, as one for a screen
  bool probe_failed_ = false;            // since the driver's last banner
  std::optional<Event> last_amd_fault_;  // until a line names its process
  uint32_t aer_errors_ = 0;              // the unmasked bits of the last aer_status line
  std::string_view record_severity_;     // of the firmware's error record that is being printed; empty if corrected
};

struct KmsgRecord {
  uint64_t sequence = 0;     // the kernel numbers its messages without gaps
  double uptime = 0;         // seconds
  std::string_view message;  // a view into the line
};

// Reads a line of /dev/kmsg: "priority,sequence,microseconds,flags;message". Returns nothing for any other line.
std::optional<KmsgRecord> parse_kmsg_record(std::string_view line);

}  // namespace gpusleuth
