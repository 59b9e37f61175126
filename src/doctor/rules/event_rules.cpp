// Rules about events in the kernel log: Xids, SXids, PCIe errors and the drivers' other messages.

#include "doctor/rules/event_rules.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "doctor/recovery.hpp"
#include "model/hardware/xid.hpp"

namespace gpusleuth::doctor {
namespace {

constexpr auto kUnstated = ", whose line does not say whether it is fatal";
constexpr auto kQueueReset = "queue_reset";

// The finding for a driver's message. formats/system/kernel_log.cpp gives each message its `detail` and `variant`.
struct DriverEvent {
  std::string_view detail;
  std::string_view variant;  // empty for any
  Id id;
  Severity severity;
  std::string_view summary;
  std::optional<Remedy> remedy{};  // with `action`, it replaces the default of the id
  std::string_view action{};
};

// The first match counts.
// clang-format off
constexpr auto kDriverEvents = std::to_array<DriverEvent>({
    {"fell_off_bus", "", Id::gpu_fell_off_bus, critical, "it has fallen off the bus"},
    {"driver_mismatch", "", Id::gpu_driver_error, critical, "a program's NVIDIA library differs in version from the kernel module", Remedy::reboot, "Reboot, or reload the driver, to finish its upgrade. If the program ran in a container, remove the driver's libraries from the image."},
    {"driver_error", "init", Id::gpu_driver_error, critical, "the driver could not start it"},
    {"driver_error", kEcho, Id::gpu_driver_error, critical, "the driver could not start a GPU"},
    {"driver_error", "", Id::gpu_driver_error, warning, "its firmware did not answer the driver", Remedy::reset_gpu, "Reset the GPU. If the messages go on, reboot."},
    {"unavailable", "", Id::gpu_driver_error, critical, "the driver can no longer use it, because it fell off the bus or its firmware stopped answering", Remedy::reset_gpu, "Drain the node and reset the GPU. If that fails, reboot. The kernel log names the Xid."},
    {"hang", kQueueReset, Id::gpu_hang, warning, "a job hung, and the driver reset only its queue", Remedy::restart_job, "Restart the job, and look for the kernel that hangs. The GPU itself still works. If other jobs hang too, drain the node."},
    {"hang", "recovered", Id::gpu_hang, warning, "a job hung, and the driver ended it", Remedy::restart_job, "Restart the job. If other jobs hang too, drain the node."},
    {"hang", "", Id::gpu_hang, critical, "work on it did not finish"},
    {"reset", "", Id::gpu_reset, warning, "the driver reset it"},
    {"reset_failed", "", Id::gpu_reset, critical, "a reset failed", Remedy::reboot, "Drain the node and power-cycle it."},
    {"page_fault", "", Id::gpu_page_fault, Severity::info, "a program accessed memory that it had not mapped"},
    {"ecc_uncorrectable", "", Id::gpu_ecc_uncorrectable, critical, "it had an uncorrectable hardware error"},
    {"ecc_correctable", "", Id::gpu_ecc_correctable, Severity::info, "it had corrected hardware errors"},
    {"ecc_deferred", "", Id::gpu_ecc_correctable, Severity::info, "it had deferred memory errors"},
    {"bad_page_limit", "", Id::gpu_row_remap_failed, critical, "the number of its faulty memory pages has reached the limit"},
    {"xgmi_error", "fatal", Id::p2p_link_errors, critical, "it had uncorrectable xGMI errors"},
    {"xgmi_error", "", Id::p2p_link_errors, warning, "it had xGMI errors"},
    {"thermal_throttle", "cut", Id::gpu_thermal_throttle, warning, "it was throttled, and the line does not say whether by heat or by its power cap", Remedy::inspect, "Paste the whole line."},
    {"thermal_throttle", "", Id::gpu_thermal_throttle, warning, "heat held its clocks down"},
    {"hw_slowdown", "", Id::gpu_hw_slowdown, warning, "the board's PROCHOT signal held its clocks down"},
    {"overheated", "", Id::gpu_hot, critical, "it passed its shutdown temperature"},
    {"pci_error", "unrecovered", Id::pcie_aer_errors, warning, "the kernel could not recover it from a PCIe error", Remedy::reboot, "If it no longer answers, reboot. If this happens again, reseat the card, its riser and cables."},
    {"pci_error", "", Id::pcie_aer_errors, warning, "the driver was told of a PCIe error"},
});
// clang-format on

Finding& report_event(HostCheck& node, const RepeatedEvent& event, Id id, Severity severity, Subject subject,
                      std::string summary) {
  if (event.pid && event.process.empty()) {
    summary += fmt::format(" (pid {})", *event.pid);
  } else if (event.pid) {
    summary += fmt::format(" ({}, pid {})", event.process, *event.pid);
  }
  Finding& finding = node.report(id, severity, std::move(subject), std::move(summary), event.evidence);
  date_by_event(finding, event);
  finding.pid = event.pid;
  return finding;
}

bool has_xid(const Facts& facts, const std::optional<PciAddress>& pci, unsigned code) {
  return std::ranges::any_of(facts.events, [&](const RepeatedEvent& other) {
    return other.kind == EventKind::xid && other.pci == pci && other.code == code;
  });
}

// Whether only the code is known of an Xid that can be harmless or fatal. NVML, DCGM's gauge and tables give no more.
bool lacks_its_line(const RepeatedEvent& event) {
  return event.kind == EventKind::xid && needs_log_line(event.code) && event.variant.empty();
}

// What an Xid's line adds to its code.
struct XidReading {
  std::string summary;
  Remedy remedy{};
  std::string_view warning_action{};  // if not empty, it is a warning with this in place of the remedy's usual action
};

XidReading read_xid(const Facts& facts, const RepeatedEvent& event) {
  constexpr auto kPasteWholeLine = "Paste the whole line.";
  if (event.code == 0) {
    return {"an Xid whose line is cut off", Remedy::inspect, kPasteWholeLine};
  }
  const XidInfo& xid = describe_xid(event.code);
  const std::string name = fmt::format("Xid {}: {}", event.code, xid.name);
  if (lacks_its_line(event)) {
    return {name + "; its code alone does not say whether it is fatal", Remedy::inspect,
            "Pass the kernel log to gpusleuth doctor; the line there says whether this is fatal."};
  }
  if (event.variant == xid_variants::kUnstated) {
    return {name + kUnstated, Remedy::inspect, kPasteWholeLine};
  }
  if (event.variant == xid_variants::kNonfatal) {
    return {name + ", not fatal", Remedy::none};
  }
  if (event.variant == xid_variants::kFatalWithoutReset) {
    return {name + ", a link went down for a reason that needs no reset", Remedy::watch,
            "Restart any job that failed. Look at what the host, its software or a user did to the link at that time."};
  }
  const auto number = parse_number<unsigned>(event.variant);
  if (event.code == 154) {
    const RecoveryAction& action = describe_recovery(number.value_or(0));
    return {fmt::format("Xid 154: the driver asks for {}", action.words), action.remedy};
  }
  if (event.code == 45 && number && !has_xid(facts, event.pci, *number)) {
    const XidInfo& cause = describe_xid(*number);
    std::string summary = fmt::format("{} after Xid {} ({}), which is not in this log", name, *number, cause.name);
    if (cause.remedy >= Remedy::reset_gpu) {
      return {std::move(summary), Remedy::reset_gpu,
              "Find that Xid earlier in the log. Unless it says Nonfatal, reset the GPU."};
    }
    return {std::move(summary), xid.remedy};
  }
  return {name, xid.remedy};
}

Finding& judge_xid(HostCheck& node, const RepeatedEvent& event) {
  Subject subject = node.gpu_subject(event.pci);
  if (event.gpu) {
    subject.gpu = event.gpu;
  }
  const XidReading reading = read_xid(node.facts, event);
  Finding& finding = report_event(node, event, Id::gpu_xid, warning, std::move(subject), reading.summary);
  if (event.code != 0) {
    finding.code = event.code;
  }
  if (reading.warning_action.empty()) {
    advise_on_xid(finding, reading.remedy);
  } else {
    finding.advise(reading.remedy, reading.warning_action);
  }
  return finding;
}

std::string describe_sxid(const RepeatedEvent& event, bool is_fatal) {
  if (is_fatal) {
    return fmt::format("SXid {}, fatal", event.code);
  }
  if (event.detail == "non_fatal") {
    return fmt::format("SXid {}, not fatal", event.code);
  }
  return fmt::format("SXid {}{}", event.code, kUnstated);
}

Finding& judge_sxid(HostCheck& node, const RepeatedEvent& event) {
  constexpr unsigned kOverheated = 10004;
  const unsigned code = event.code;
  const bool always_fatal =
      code == 10003 || code == 12020 || code == 22003 || code == 22011 || (code >= 23001 && code <= 23017);
  const bool fatal = event.detail == "fatal" || (event.detail != "non_fatal" && always_fatal);
  const bool link_quality = code == 20001 || code == 20009 || code == 20012;
  const bool worrying = event.detail == "unknown" || code == kOverheated || (link_quality && event.count >= 10);
  Finding& finding = report_event(node, event, Id::gpu_sxid, critical, {"switch", event.pci, "", "NVSwitch"},
                                  describe_sxid(event, fatal));
  finding.code = code;
  if (!fatal) {
    finding.severity = worrying ? warning : Severity::info;
    finding.advise(Remedy::watch, "Nothing needs to be done, unless it repeats or jobs stall on NVLink.");
    if (code == kOverheated) {
      finding.action = "Check the switch's cooling.";
    }
  }
  return finding;
}

// The GPU or RDMA NIC whose traffic passes this device.
const PciDevice* device_behind(const Facts& facts, const std::optional<PciAddress>& pci) {
  for (const auto& [address, device] : facts.pci) {
    const auto is_it = [&](const PciDevice* step) { return pci && step->pci.slot() == pci->slot(); };
    if (device.role != PciDevice::Role::bridge && device.role != PciDevice::Role::nic &&
        std::ranges::any_of(path_to_root(facts.pci, device), is_it)) {
      return &device;
    }
  }
  return nullptr;
}

std::string describe_aer(const RepeatedEvent& event) {
  if (event.detail == "unknown") {
    return "PCIe errors that the firmware handled";
  }
  if (event.detail == "correctable") {
    return "corrected PCIe errors";
  }
  if (event.detail == "fatal") {
    return "fatal PCIe errors";
  }
  return "uncorrected PCIe errors";
}

Finding& judge_aer(HostCheck& node, const RepeatedEvent& event) {
  constexpr double kManyCorrected = 100;
  const bool at_gpu = node.facts.gpu_at(event.pci) != nullptr;
  const PciDevice* behind = device_behind(node.facts, event.pci);
  const bool related = at_gpu || behind != nullptr;
  const bool unrelated = !related && node.is_live() && !node.facts.pci.empty();
  std::string summary = describe_aer(event);
  if (behind != nullptr && !at_gpu) {
    summary += " on the way to " + node.device_subject(*behind).to_text();
  }
  Subject subject{"link", event.pci};
  if (at_gpu) {
    subject = node.gpu_subject(event.pci);
  }
  Finding& finding = report_event(node, event, Id::pcie_aer_errors, critical_if(related && event.detail == "fatal"),
                                  std::move(subject), std::move(summary));
  if (unrelated) {
    downgrade_to_info(finding, Remedy::watch, "No GPU or RDMA NIC is behind this device.");
  } else if (event.detail == "unknown" && event.count < kManyCorrected) {
    downgrade_to_info(finding, Remedy::watch,
                      "No line here marks them as uncorrectable. If they keep coming, reseat the card.");
  } else if (event.detail == "correctable" && event.count < kManyCorrected) {
    downgrade_to_info(finding, Remedy::watch, "No data was lost. If they keep coming, reseat the card.");
  }
  return finding;
}

// Older amdgpu messages name no device. Where only one is in question, it is that one.
std::optional<PciAddress> sole_amd_address(const Facts& facts) {
  std::set<PciAddress> named;
  for (const RepeatedEvent& event : facts.events) {
    if (event.kind == EventKind::amd_driver && event.pci) {
      named.insert(*event.pci);
    }
  }
  if (named.size() != 1) {
    return std::nullopt;
  }
  return *named.begin();
}

// If amdgpu ended a hang by resetting one queue, the job is at fault and not the GPU, so the hang gets that variant. A
// queue reset whose hang is not in the log is itself turned into a hang.
void account_for_queue_reset(const Facts& facts, RepeatedEvent& event) {
  const auto is_its_hang = [&](const RepeatedEvent& other) {
    return other.detail == "hang" && (!other.pci || !event.pci || other.pci == event.pci);
  };
  if (event.detail == kQueueReset && std::ranges::none_of(facts.events, is_its_hang)) {
    event.kind = EventKind::amd_driver;
    event.detail = "hang";
    event.variant = kQueueReset;
    return;
  }
  if (event.detail != "hang") {
    return;
  }
  if (const RepeatedEvent* reset = find_queue_reset(facts, event)) {
    event.variant = kQueueReset;
    event.evidence.insert(event.evidence.end(), reset->evidence.begin(), reset->evidence.end());
    if (!event.pid) {
      event.pid = reset->pid;
      event.process = reset->process;
    }
  }
}

Finding* judge_driver_event(HostCheck& node, RepeatedEvent& event) {
  account_for_queue_reset(node.facts, event);
  const auto* rule = std::ranges::find_if(kDriverEvents, [&](const DriverEvent& known) {
    return known.detail == event.detail && (known.variant.empty() || known.variant == event.variant);
  });
  if (rule == kDriverEvents.end()) {
    return nullptr;
  }
  if (!event.pci && event.kind == EventKind::amd_driver) {
    event.pci = sole_amd_address(node.facts);
  }
  Subject subject;
  if (event.detail != "driver_mismatch") {
    subject = node.gpu_subject(event.pci);
  }
  Finding& finding = report_event(node, event, rule->id, rule->severity, subject, std::string(rule->summary));
  if (rule->remedy) {
    finding.advise(*rule->remedy, rule->action);
  }
  const bool was_reset = follows(node.facts, event, "reset_succeeded");
  if (event.detail == "reset") {
    const auto reset = std::ranges::count(node.facts.events, "chip_reset", &RepeatedEvent::detail);
    if (reset > 1) {
      finding.summary += fmt::format(", with its hive of {} GPUs", reset);
    }
  } else if (was_reset && finding.remedy == Remedy::reset_gpu) {
    finding.summary += ", and the driver then reset it";
    finding.severity = warning;
    finding.advise(Remedy::restart_job, info(Id::gpu_reset).action);
  }
  if (event.variant == "unrecovered" && std::ranges::any_of(node.facts.events, [](const RepeatedEvent& other) {
        return other.kind == EventKind::aer && other.detail == "fatal";
      })) {
    finding.severity = critical;
  }
  if (event.variant == "corrected" && event.count < 100) {
    downgrade_to_info(finding, Remedy::watch, "No data was lost. If they keep coming, have the board reseated.");
  }
  return &finding;
}

// Of the changes that Xid 154 reports, the last one counts.
bool is_superseded(const Facts& facts, const RepeatedEvent& event) {
  return event.code == 154 && std::ranges::any_of(facts.events, [&](const RepeatedEvent& other) {
           return other.code == 154 && other.pci == event.pci && !lacks_its_line(other) &&
                  is_before(event.last, other.last);
         });
}

// Whether this is a vague line, and the exact line that it repeats is in the log too.
bool has_more_exact_line(const Facts& facts, const RepeatedEvent& echo) {
  return echo.variant == kEcho && std::ranges::any_of(facts.events, [&](const RepeatedEvent& other) {
           const bool is_loss = other.detail == "fell_off_bus" || (other.kind == EventKind::xid && other.code == 79);
           return other.variant != kEcho && ((other.kind == echo.kind && other.detail == echo.detail) ||
                                             (is_loss && echo.kind == EventKind::nvidia_driver));
         });
}

// A scrape or a table may come with the kernel log that has the Xid's line.
bool has_its_line_elsewhere(const Facts& facts, const RepeatedEvent& event) {
  return lacks_its_line(event) && std::ranges::any_of(facts.events, [&](const RepeatedEvent& other) {
           return other.kind == EventKind::xid && other.code == event.code && !other.variant.empty() && event.pci &&
                  other.pci && event.pci->slot() == other.pci->slot();
         });
}

// Returns the new finding, or null if the event gives none.
Finding* judge_event(HostCheck& node, RepeatedEvent& event) {
  if (has_more_exact_line(node.facts, event) || is_superseded(node.facts, event) ||
      has_its_line_elsewhere(node.facts, event)) {
    return nullptr;
  }
  if (event.kind == EventKind::xid) {
    return &judge_xid(node, event);
  }
  if (event.kind == EventKind::sxid) {
    return &judge_sxid(node, event);
  }
  if (event.kind == EventKind::aer) {
    return &judge_aer(node, event);
  }
  // The driver also resets a chip as it starts.
  if (event.detail == "chip_reset" && !node.is_live() && !(event.last.uptime && event.last.uptime < 300) &&
      std::ranges::count(node.facts.events, "reset", &RepeatedEvent::detail) == 0) {
    return &report_event(node, event, Id::gpu_reset, warning, node.gpu_subject(event.pci), "the driver reset it");
  }
  return judge_driver_event(node, event);
}

// On a live node, ends the finding if its fault is over. Saved output cannot prove that, so there only the advice
// changes.
void end_if_recovered(const HostCheck& node, Finding& finding, const RepeatedEvent& event) {
  if (node.is_live()) {
    if (std::string reason = why_ended(node.facts, event, finding.remedy); !reason.empty()) {
      finding.end(std::move(reason));
    }
  } else if (finding.severity > Severity::info && was_reloaded(node.facts, event)) {
    finding.advise(
        Remedy::watch,
        "The log shows a reboot or a driver reload since then. If this happens again, send the vendor this report.");
  }
}

}  // namespace

void date_by_event(Finding& finding, const RepeatedEvent& event) {
  finding.count = event.count;
  finding.first = event.first;
  finding.last = event.last;
  finding.past = true;
}

void judge_one_event(HostCheck& node, RepeatedEvent event) {
  Finding* finding = judge_event(node, event);
  if (finding == nullptr) {
    return;
  }
  // A PCIe error on a live node may concern any device, so it is no check of the GPUs' links.
  if (!node.is_live() || event.kind != EventKind::aer) {
    const bool is_without_log = finding->layer == Layer::gpu && !node.facts.kernel_log;
    node.checked(finding->layer, is_without_log ? "events" : "kernel log");
  }
  end_if_recovered(node, *finding, event);
  if (finding->id == Id::gpu_xid && event.code == 79) {
    end_if_recovered(
        node, report_event(node, event, Id::gpu_fell_off_bus, critical, finding->subject, "it has fallen off the bus"),
        event);
  }
}

void judge_events(HostCheck& node) {
  for (const RepeatedEvent& event : node.facts.events) {
    judge_one_event(node, event);
  }
  // On a machine without a GPU, a quiet log proves nothing.
  if (node.facts.kernel_log && (!node.is_live() || has_any_gpu(node.facts))) {
    node.checked(Layer::gpu, "kernel log");
  }
}

}  // namespace gpusleuth::doctor
