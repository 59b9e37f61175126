#include "formats/system/kernel_log.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "model/facts/setup_message.hpp"
#include "model/hardware/xid.hpp"

namespace gpusleuth {
namespace {

// A text in a driver's message, and the Event::detail and Event::variant that it stands for.
struct Phrase {
  std::string_view text;
  std::string_view event;  // empty for a line that continues an event, or only looks like one
  std::string_view variant{};
};

// The first match counts.
constexpr auto kAmdPhrases = std::to_array<Phrase>({
    {"detected in total", ""},
    {"> succeeded", ""},
    {" 0 uncorrectable hardware error", ""},
    {" 0 new uncorrectable hardware error", ""},
    {" 0 correctable hardware error", ""},
    {" 0 new correctable hardware error", ""},
    {" 0 deferred hardware error", ""},
    {" 0 new deferred hardware error", ""},
    {"uncorrectable hardware errors detected in xgmi_wafl", "xgmi_error", "fatal"},
    {"hardware errors detected in xgmi_wafl", "xgmi_error", "corrected"},
    {"uncorrectable hardware error", "ecc_uncorrectable"},
    {"poison is consumed", "ecc_uncorrectable"},
    {"RAS poison consumption", "ecc_uncorrectable"},
    {"correctable hardware error", "ecc_correctable"},
    {"deferred hardware error", "ecc_deferred"},
    {"XGMI: Failed", "xgmi_error"},
    {"topology failure", "xgmi_error"},
    {"exceed threshold", "bad_page_limit"},
    {"Saved bad pages", "bad_page_limit"},
    {"timeout, signaled seq=", "hang"},
    {"timeout, but soft recovered", "hang", "recovered"},
    {"qcm fence wait loop timeout expired", "hang"},
    {"preemption failed", "hang"},
    {"preemption time out", "hang"},
    {"MES failed to respon", "hang"},
    {"unrecoverable state", "hang"},
    {"GPU reset begin!", "reset"},
    {") succeeded", ""},
    {"GPU reset(", "reset_failed"},
    {"GPU Recovery Failed", "reset_failed"},
    {"page fault (src_id:", "page_fault"},
    {"GPU fault detected: ", "page_fault"},
    {"VM fault (0x", "page_fault", kEcho},
    {"thermal throttling temperature reached", "thermal_throttle"},
    {"GPU is throttled", "thermal_throttle"},
    {"CTF) detected", "overheated"},
    {"device lost from bus!", "fell_off_bus"},
    {"Fatal error during GPU init", "driver_error", "init"},
    {"suspend of IP block <", ""},
    {"fini of IP block <", ""},
    {"of IP block <", "driver_error", "init"},
    {"PSP create ring failed", "driver_error", "init"},
    {"invalid ip discovery", "driver_error", "init"},
    {"not done with your previous command", "driver_error"},
    {"Failed to export SMU metrics table", "driver_error"},
    {"PCI error: detected callback", "pci_error"},
});

constexpr auto kNvidiaPhrases = std::to_array<Phrase>({
    {"fallen off the bus", "fell_off_bus"},
    {"RmInitAdapter failed", "driver_error", "init"},
    {"API mismatch", "driver_mismatch"},
    {"[NV_ERR_GPU_IS_LOST]", "fell_off_bus", kEcho},
    {"probe routine failed for", "driver_error", kEcho},
    {"None of the NVIDIA ", "driver_error", kEcho},
});

struct SetupPhrase {
  EventKind driver;
  std::string_view text;
  SetupFault fault;
};

// The first match counts.
constexpr auto kSetupPhrases = std::to_array<SetupPhrase>({
    {EventKind::nvidia_driver, "requires use of the NVIDIA open", SetupFault::needs_open_module},
    {EventKind::nvidia_driver, "system is not supported by open", SetupFault::needs_closed_module},
    {EventKind::nvidia_driver, "vGPU host system is not supported", SetupFault::needs_closed_module},
    {EventKind::nvidia_driver, "is only ready for use on Data Center", SetupFault::needs_closed_module},
    {EventKind::nvidia_driver, "system is not supported by the", SetupFault::unsupported_gpu},
    {EventKind::nvidia_driver, "PCI I/O region assigned", SetupFault::bar_unassigned},
    {EventKind::nvidia_driver, " is 0M @ 0x", SetupFault::bar_unassigned},
    {EventKind::nvidia_driver, "64-bit BAR mapped above", SetupFault::bar_unassigned},
    {EventKind::nvidia_driver, "Can't find an IRQ", SetupFault::no_interrupt},
    {EventKind::nvidia_driver, "necessary power cables", SetupFault::no_power_cable},
    {EventKind::nvidia_driver, "request_mem_region failed", SetupFault::registers_claimed},
    {EventKind::nvidia_driver, "No firmware image found", SetupFault::firmware_missing},
    {EventKind::nvidia_driver, "is already bound to vfio", SetupFault::passed_through},
    {EventKind::nvidia_driver, "is already bound to pci-stub", SetupFault::passed_through},
    {EventKind::nvidia_driver, "is already bound to ", SetupFault::other_driver},
    {EventKind::nvidia_driver, "probe routine was not called", SetupFault::not_probed},
    {EventKind::nvidia_driver, "Legacy drivers", SetupFault::legacy_gpu},
    {EventKind::nvidia_driver, "No NVIDIA GPU found", SetupFault::no_gpu_found},
    {EventKind::nvidia_driver, "No NVIDIA graphics adapter found", SetupFault::no_gpu_found},
    {EventKind::amd_driver, "Direct firmware load for amdgpu/", SetupFault::firmware_missing},
    {EventKind::amd_driver, "Failed to load firmware \"amdgpu/", SetupFault::firmware_missing},
    {EventKind::amd_driver, "PCI rejects atomics", SetupFault::no_atomics},
});

constexpr auto kRecoveryPhrases = std::to_array<Phrase>({
    {"loading NVIDIA UNIX", "nvidia_loaded"},
    {"amdgpu kernel modesetting enabled", "amd_loaded"},
    {"GPU reset succeeded", "reset_succeeded"},
    {") succeeded!", "reset_succeeded"},
    {"MODE1 reset", "chip_reset"},
    {"MODE2 reset", "chip_reset"},
});

// The last PCI address in the text, with or without its function.
std::optional<PciAddress> last_address(std::string_view text) {
  constexpr size_t kShortest = std::string_view("0000:00:00").size();
  const auto is_hex_digit = [](char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F');
  };
  const auto is_part = [&](char c) { return c == ':' || c == '.' || is_hex_digit(c); };
  std::optional<PciAddress> found;
  for (const auto* start = std::ranges::find_if(text, is_hex_digit); start != text.end();) {
    const auto* end = std::find_if_not(start, text.end(), is_part);
    if (const std::string_view word(start, end); word.size() >= kShortest) {
      const auto address = PciAddress::parse(word.substr(0, word.find_last_not_of(":.") + 1));
      if (address) {
        found = address;
      }
    }
    start = std::find_if(end, text.end(), is_hex_digit);
  }
  return found;
}

// "NETIR_LINK_EVT Fatal XC0 i0 Link 07 (0x0214e5c6 ...": bits 20 to 25 of the first number say why a link went down.
// For two of these reasons NVIDIA's catalogue asks for no reset.
bool is_link_down_without_reset(std::string_view text) {
  const auto info = parse_number<uint32_t>(cut(text, "(0x").second.substr(0, 8), 16);
  const uint32_t reason = info.value_or(0) >> 20U & 0x3FU;
  return contains(text, "NETIR_LINK_") && (reason == 0x26 || reason == 0x28);
}

std::string_view nvlink5_variant(std::string_view text) {
  if (contains(text, "Fatal")) {
    if (is_link_down_without_reset(text)) {
      return xid_variants::kFatalWithoutReset;
    }
    return xid_variants::kFatal;
  }
  if (contains(text, "Nonfatal")) {
    return xid_variants::kNonfatal;
  }
  return xid_variants::kUnstated;
}

// Reads what follows the code: the process, and for some codes a variant.
void read_xid_text(Event& event, std::string_view text) {
  text = trim(text);
  if (text.starts_with("pid=")) {
    const auto [pid, rest] = cut(text.substr(4), ", ");
    event.pid = parse_number<unsigned>(pid);
    if (event.pid && rest.starts_with("name=")) {
      event.process = cut(rest.substr(5), ",").first;
    }
  }
  if (event.code == 45) {
    std::string_view cause = cut(text, "caused by previous Xid ").second;
    cause = consume_word(cause);
    if (parse_number<unsigned>(cause)) {
      event.variant = cause;
    }
  } else if (event.code == 154) {
    const auto action = parse_number<unsigned>(cut(cut(text, " to 0x").second, " (").first, 16);
    event.variant = xid_variants::kUnstated;
    if (action) {
      event.variant = std::to_string(*action);
    }
  } else if (is_nvlink5_xid(event.code)) {
    event.variant = nvlink5_variant(text);
  }
}

// Reads what follows "Xid (": "PCI:0000:3b:00): 79, rest". MIG puts its instance before the bracket.
std::optional<Event> parse_coded(EventKind kind, std::string_view text) {
  const auto [device, after] = cut(text, "): ");
  const auto [code_text, rest] = cut(after, ",");
  const auto code = parse_number<unsigned>(code_text);
  // Without its comma the line may have been cut inside the code.
  if (!code || code_text.size() == after.size()) {
    return std::nullopt;
  }
  Event event{kind, last_address(device), *code};
  if (const std::string_view instance = cut(device, "GPU-I:").second; !instance.empty()) {
    event.instance = parse_number<unsigned>(cut(instance, " ").first);
  }
  if (kind == EventKind::sxid) {
    const std::string_view word = trim(cut(rest, ",").first);
    if (word.starts_with("Severity ") || word.starts_with("Data {")) {
      return std::nullopt;
    }
    if (word == "Fatal") {
      event.detail = "fatal";
    } else if (word == "Non-fatal") {
      event.detail = "non_fatal";
    } else {
      event.detail = "unknown";
    }
  } else {
    read_xid_text(event, rest);
  }
  return event;
}

std::string_view aer_severity(std::string_view text) {
  if (text.starts_with("Correct")) {
    return "correctable";
  }
  const std::string_view severity = cut(text, ",").first;
  if (contains(severity, "(Non-Fatal)")) {
    return "non_fatal";
  }
  if (contains(severity, "(Fatal)")) {
    return "fatal";
  }
  return "unknown";
}

// The register that the line gives as "NAME: 0x00004000".
std::optional<uint32_t> aer_register(std::string_view line, std::string_view name) {
  return parse_number<uint32_t>(cut(cut(line, name).second, "0x").second.substr(0, 8), 16);
}

uint32_t unmasked_aer_errors(std::string_view line) {
  return aer_register(line, "aer_status").value_or(0) & ~aer_register(line, "aer_mask").value_or(0);
}

// The line does not say which of the two status registers it shows. These bits are all that the correctable one has.
bool must_be_uncorrectable(uint32_t errors) { return (errors & ~0xF1C1U) != 0; }

// What the PCI core logs about a device.
std::optional<Event> parse_pci_message(std::string_view line) {
  if (const auto [before, rest] = cut(line, "PCIe Bus Error: severity="); !rest.empty()) {
    return Event{EventKind::aer, last_address(before), 0, std::string(aer_severity(rest))};
  }
  // Where the firmware handles AER first, this line stands in place of that one.
  if (const auto [before, rest] = cut(line, "aer_status: "); !rest.empty() && last_address(before)) {
    const bool is_uncorrectable = must_be_uncorrectable(unmasked_aer_errors(line));
    return Event{EventKind::aer, last_address(before), 0, is_uncorrectable ? "non_fatal" : "unknown"};
  }
  if (const auto [before, rest] = cut(line, " AER: "); !rest.empty()) {
    if (contains(rest, " error ") && contains(rest, " received")) {
      // The line is logged by the root port, and usually names the device that had the error.
      std::optional<PciAddress> device = last_address(rest);
      if (!device) {
        device = last_address(before);
      }
      std::string_view severity = rest;
      if (severity.starts_with("Multiple ")) {
        severity = cut(severity, " ").second;
      }
      return Event{
          .kind = EventKind::aer, .pci = device, .detail = std::string(aer_severity(severity)), .variant = kEcho};
    }
    if (rest.starts_with("can't recover") && contains(before, "nvidia 0")) {
      return Event{.kind = EventKind::nvidia_driver,
                   .pci = last_address(before),
                   .detail = "pci_error",
                   .variant = "unrecovered"};
    }
  }
  if (contains(line, "nvidia: probe of ") || contains(line, "probe with driver nvidia failed")) {
    return Event{
        .kind = EventKind::nvidia_driver, .pci = last_address(line), .detail = "driver_error", .variant = "init"};
  }
  return std::nullopt;
}

std::optional<Event> parse_phrase(EventKind kind, std::span<const Phrase> phrases, std::string_view line) {
  const auto found = std::ranges::find_if(phrases, [&](const Phrase& phrase) { return contains(line, phrase.text); });
  if (found == phrases.end() || found->event.empty()) {
    return std::nullopt;
  }
  Event event{kind, last_address(cut(line, found->text).first), 0, std::string(found->event)};
  event.variant = found->variant;
  // "872 new correctable hardware errors".
  if (const auto [before, after] = cut(line, " new "); contains(after, "hardware error")) {
    event.weight = std::max(1.0, parse_number<double>(before.substr(before.find_last_of(" }") + 1)).value_or(1));
  }
  return event;
}

std::optional<Event> parse_setup_phrase(EventKind driver, std::string_view line) {
  const auto* found = std::ranges::find_if(
      kSetupPhrases, [&](const SetupPhrase& phrase) { return phrase.driver == driver && contains(line, phrase.text); });
  if (found == kSetupPhrases.end()) {
    return std::nullopt;
  }
  return Event{
      .kind = driver, .pci = last_address(line), .detail = std::string(info(found->fault).name), .variant = "init"};
}

// "... expect performance decrease. SOC and HBM." Of the reasons, PPT is the power cap, which is normal under load,
// and Prochot is a signal from the board. All others are heat.
std::optional<Event> with_throttle_reason(Event event, std::string_view line) {
  // A terminal may have wrapped the line anywhere.
  const std::string without_blanks = join(split_words(line), "");
  const std::string_view reasons = cut(without_blanks, "decrease.").second;
  if (reasons.starts_with("PPT.")) {
    return std::nullopt;
  }
  if (!contains(reasons, ".") && contains(line, "is throttled")) {
    event.variant = "cut";
  } else if (reasons.starts_with("Prochot.") || reasons.starts_with("ProchotandPPT.")) {
    event.detail = "hw_slowdown";
  }
  return event;
}

// Reads "process NAME pid N". In "process NAME tid N thread NAME pid M" it is N that is the process's id.
bool read_amd_process(std::string_view line, Event& event) {
  constexpr std::string_view kLabel = "rocess ";
  const size_t end = std::min(line.find(" pid "), line.find(" tid "));
  const size_t label = line.substr(0, end).rfind(kLabel);
  if (end == std::string_view::npos || label == std::string_view::npos) {
    return false;
  }
  std::string_view rest = line.substr(end + std::string_view(" pid ").size());
  const auto pid = parse_number<unsigned>(consume_word(rest));
  if (pid > 0U) {
    event.pid = pid;
    event.process = line.substr(0, end).substr(label + kLabel.size());
  }
  return pid > 0U;
}

// amdgpu first tries to reset only the ring or the compute queues that hang.
std::optional<Event> parse_queue_reset(std::string_view line) {
  const bool of_ring = contains(line, "Ring ") && contains(line, " reset succe");
  const bool of_queue = contains(line, "queue id ") && contains(line, " is reset");
  if (!of_ring && !of_queue && !contains(line, "Queues reset on process")) {
    return std::nullopt;
  }
  Event event{EventKind::recovery, last_address(line), 0, "queue_reset"};
  read_amd_process(line, event);
  return event;
}

// What NVIDIA's driver reports other than as an Xid: a fault, or a problem of the set-up.
std::optional<Event> parse_nvidia_message(std::string_view line) {
  if (auto fault = parse_phrase(EventKind::nvidia_driver, kNvidiaPhrases, line)) {
    return fault;
  }
  return parse_setup_phrase(EventKind::nvidia_driver, line);
}

// A fault, a problem of the set-up, or the reset of a queue.
std::optional<Event> parse_amd_message(std::string_view line) {
  if (auto fault = parse_phrase(EventKind::amd_driver, kAmdPhrases, line)) {
    if (fault->detail == "thermal_throttle") {
      return with_throttle_reason(*fault, line);
    }
    return fault;
  }
  if (auto setup = parse_setup_phrase(EventKind::amd_driver, line)) {
    return setup;
  }
  return parse_queue_reset(line);
}

}  // namespace

bool only_looks_like_a_fault(std::string_view line) {
  return std::ranges::any_of(kAmdPhrases, [&](const Phrase& phrase) {
    return phrase.event.empty() && !contains(phrase.text, "succeeded") && contains(line, phrase.text);
  });
}

std::optional<Event> parse_kernel_message(std::string_view line) {
  if (const auto [before, rest] = cut(line, "Xid ("); !rest.empty()) {
    if (before.ends_with('S')) {
      return parse_coded(EventKind::sxid, rest);
    }
    if (before.ends_with("NVRM: ") || rest.starts_with("PCI:")) {
      return parse_coded(EventKind::xid, rest);
    }
  }
  if (auto of_pci = parse_pci_message(line)) {
    return of_pci;
  }
  std::optional<Event> event;
  if (contains(line, "NVRM:")) {
    event = parse_nvidia_message(line);
  } else if (contains_any(line, "amdgpu|kfd kfd: ")) {
    event = parse_amd_message(line);
  } else {
    return std::nullopt;
  }
  if (event || contains(line, "fail")) {
    return event;
  }
  return parse_phrase(EventKind::recovery, kRecoveryPhrases, line);
}

// The driver probes every GPU, sums up its failures, and prints its banner if any GPU is left.
void KernelMessages::follow_probing(std::string_view line, std::optional<Event>& event) {
  if (!event) {
    if (contains_any(line, "NVRM: The NVIDIA GPU |NVRM: The NVIDIA vGPU ")) {
      probed_ = last_address(line);
    }
    if (contains(line, "NVRM: ignoring the legacy GPU")) {
      left_out_ = last_address(line);
    }
  } else if (event->detail == "fell_off_bus" && event->variant.empty() && !event->pci) {
    event->pci = std::exchange(probed_, std::nullopt);
    probe_failed_ = true;
  } else if (contains(line, " system ") && !event->pci) {
    // "installed in this system is not supported", under the line with the address.
    event->pci = std::exchange(probed_, std::nullopt);
  } else if (event->detail == "driver_error" && contains(line, "probe ")) {
    if (left_out_ && (!event->pci || event->pci == left_out_)) {
      event.reset();
    } else {
      probe_failed_ = true;
    }
  } else if (event->detail == "nvidia_loaded" || contains(line, "None of the NVIDIA ")) {
    // The banner of the very load that failed is no sign of a reload.
    if (std::exchange(probe_failed_, false) && event->kind == EventKind::recovery) {
      event.reset();
    }
    left_out_.reset();
  }
}

// The firmware's record gives a severity and then a device. If the kernel lives on, it then prints the device's status
// register and, for an uncorrectable error only, the register that says which errors are fatal.
std::optional<Event> KernelMessages::follow_firmware_aer(std::string_view line) {
  // A record without a number in braces is of an earlier boot.
  if (const std::string_view item = trim(cut(line, "}[Hardware Error]:").second); !item.empty()) {
    if (item.starts_with("Error ") && item.ends_with("type: fatal")) {
      record_severity_ = "fatal";
    } else if (item.starts_with("Error ") && item.ends_with("type: recoverable")) {
      record_severity_ = "non_fatal";
    } else if (item.starts_with("Error ")) {
      record_severity_ = "";
    } else if (item.starts_with("device_id: ") && !record_severity_.empty()) {
      return Event{.kind = EventKind::aer,
                   .pci = last_address(item),
                   .detail = std::string(std::exchange(record_severity_, "")),
                   .variant = kEcho};
    }
    return std::nullopt;
  }
  const auto fatal_errors = aer_register(line, "aer_uncor_severity");
  if (!fatal_errors) {
    return std::nullopt;
  }
  const auto device = last_address(line);
  if (!device) {
    return std::nullopt;
  }
  const uint32_t errors = std::exchange(aer_errors_, 0);
  if ((errors & *fatal_errors) != 0) {
    return Event{EventKind::aer, device, 0, "fatal"};
  }
  if (must_be_uncorrectable(errors)) {
    // The line of the status register was counted as such.
    return std::nullopt;
  }
  return Event{EventKind::aer, device, 0, "non_fatal"};
}

std::optional<Event> KernelMessages::parse(std::string_view line) {
  std::optional<Event> event = parse_kernel_message(line);
  if (!event) {
    event = follow_firmware_aer(line);
  } else if (event->kind == EventKind::aer) {
    aer_errors_ = unmasked_aer_errors(line);
  }
  if (!event || event->kind == EventKind::nvidia_driver || event->kind == EventKind::recovery) {
    follow_probing(line, event);
  }
  if (event && event->kind != EventKind::amd_driver) {
    return event;
  }
  if (event) {
    last_amd_fault_ = event;
  }
  // "for process NAME pid N", on the fault's own line or the next.
  if (last_amd_fault_ && contains(line, "amdgpu") && read_amd_process(line, *last_amd_fault_)) {
    if (!event) {
      last_amd_fault_->weight = 0;
    }
    return std::exchange(last_amd_fault_, std::nullopt);
  }
  return event;
}

std::optional<KmsgRecord> parse_kmsg_record(std::string_view line) {
  const auto [header, message] = cut(line, ";");
  const auto fields = split(header, ',');
  if (fields.size() < 4 || !parse_number<unsigned>(fields[0])) {
    return std::nullopt;
  }
  const auto sequence = parse_number<uint64_t>(fields[1]);
  const auto microseconds = parse_number<double>(fields[2]);
  if (!sequence || !microseconds) {
    return std::nullopt;
  }
  return KmsgRecord{*sequence, *microseconds / 1e6, message};
}

}  // namespace gpusleuth
