#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "model/facts/event.hpp"

namespace gpusleuth {

// The event that one kernel message reports, whatever stands before the message. An event that the kernel
// spreads over several lines is given for one of them only.
std::optional<Event> parse_kernel_message(std::string_view line);

// As "0 new uncorrectable hardware errors" does.
bool only_looks_like_a_fault(std::string_view line);

// Also reads what an event's other lines add: the address of a lost GPU, the process behind an amdgpu fault, and how
// grave a PCIe error is that the firmware handled.
class KernelMessages {
 public:
  std::optional<Event> parse(std::string_view line);

 private:
  void follow_probing(std::string_view line, std::optional<Event>& event);
  std::optional<Event> follow_firmware_aer(std::string_view line);

  std::optional<PciAddress> probed_;
  std::optional<PciAddress> left_out_;  // an old GPU that this driver does not serve, as one for a screen
  bool probe_failed_ = false;
  std::optional<Event> last_amd_fault_;
  uint32_t aer_errors_ = 0;           // the unmasked bits of the last aer_status line
  std::string_view record_severity_;  // of the firmware's error record that is being printed; empty if corrected
};

struct KmsgRecord {
  uint64_t sequence = 0;
  double uptime = 0;  // seconds
  std::string_view message;
};

// A line of /dev/kmsg: "priority,sequence,microseconds,flags;message".
std::optional<KmsgRecord> parse_kmsg_record(std::string_view line);

}  // namespace gpusleuth
