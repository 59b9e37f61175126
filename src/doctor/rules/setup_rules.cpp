// Faults of a node's set-up, and the failures of the driver that they explain.

#include "doctor/rules/setup_rules.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "doctor/recovery.hpp"
#include "doctor/rules/event_rules.hpp"
#include "model/facts/setup_message.hpp"

namespace gpusleuth::doctor {
namespace {

using SetupRole = SetupFaultInfo::Role;
using ProblemKind = DriverProblem::Kind;

// A fault, whether a message, the kernel log or the PCI tree shows it.
struct SeenFault {
  SetupMessage message;
  std::optional<Vendor> vendor;
  SetupRole role{};
  const RepeatedEvent* event = nullptr;  // where the kernel logged it
};

SeenFault seen_in(const SetupMessage& message) {
  return {message, info(message.fault).vendor, info(message.fault).role};
}

bool lists_gpus_of(const Facts& facts, std::optional<Vendor> vendor) {
  return std::ranges::any_of(facts.gpus, [&](const GpuFacts& gpu) {
    return gpu.listed && !gpu.trouble && vendor.value_or(gpu.vendor) == gpu.vendor;
  });
}

Vendor vendor_of_event(const RepeatedEvent& event) {
  if (event.kind == EventKind::amd_driver) {
    return Vendor::amd;
  }
  return Vendor::nvidia;
}

void gather_messages(const Facts& facts, std::vector<SeenFault>& seen) {
  for (const auto& message : facts.setup_messages) {
    if (message->fault == SetupFault::fabric_ready) {
      std::erase_if(seen,
                    [](const SeenFault& earlier) { return info(earlier.message.fault).name.starts_with("fabric_"); });
    }
    if (message->fault == SetupFault::plugin_registered) {
      std::erase_if(
          seen, [](const SeenFault& earlier) { return earlier.message.fault == SetupFault::plugin_not_registered; });
    }
    // A GPU that the driver lists has the address ranges that it needs, whatever lspci shows.
    const GpuFacts* gpu = facts.gpu_at(message->pci);
    if (info(message->fault).role != SetupRole::not_a_fault && (gpu == nullptr || !gpu->listed)) {
      seen.push_back(seen_in(*message));
    }
  }
}

void gather_events(const HostCheck& node, std::vector<SeenFault>& seen) {
  for (const RepeatedEvent& event : node.facts.events) {
    const SetupFaultInfo* about = find_setup_fault(event.detail);
    if (about == nullptr || about->role == SetupRole::not_a_fault || event.evidence.empty()) {
      continue;
    }
    // A live node's bus is read directly.
    if (about->fault != SetupFault::no_gpu_found || !(node.is_live() || node.facts.listed_gpus() > 0)) {
      seen.push_back(
          {{about->fault, {}, event.evidence.front(), event.pci}, vendor_of_event(event), about->role, &event});
    }
  }
}

// A card is often bound to another driver on purpose. So that is reported only if it explains a failure, or if nouveau
// has the card and there is no other GPU to work with.
void gather_bindings(const Facts& facts, std::vector<SeenFault>& seen) {
  for (const auto& [address, device] : facts.pci) {
    const std::string driver = device.driver.value_or("");
    const bool is_passed_through = is_one_of(driver, "vfio-pci pci-stub pciback");
    if (!device.is_gpu() || !(is_passed_through || is_one_of(driver, "nouveau nvidiafb nova_core NovaCore"))) {
      continue;
    }
    Evidence from = device.from;
    from.text = fmt::format("{} is bound to {}", address.kernel_form(), driver);
    SeenFault& fault = seen.emplace_back(
        SeenFault{{SetupFault::other_driver, {}, from, address}, Vendor::nvidia, SetupRole::only_explains});
    if (device.role == PciDevice::Role::amd_gpu) {
      fault.vendor = Vendor::amd;
    }
    if (is_passed_through) {
      fault.message.fault = SetupFault::passed_through;
    } else if (facts.listed_gpus() == 0) {
      fault.role = SetupRole::stops_driver;
    }
  }
  if (facts.modules && facts.modules->value.contains("nouveau") && !facts.modules->value.contains("nvidia")) {
    Evidence from = facts.modules->from;
    from.text = "the module nouveau is loaded, and nvidia is not";
    seen.push_back({{SetupFault::not_probed, {}, from}, Vendor::nvidia, SetupRole::only_explains});
  }
}

// Docker's twelve hexadecimal digits, or the two random endings that a Deployment gives its pods.
bool is_named_like_a_container(std::string_view host) {
  const auto is_made_of = [](std::string_view text, std::string_view letters, size_t shortest, size_t longest) {
    return text.size() >= shortest && text.size() <= longest &&
           text.find_first_not_of(letters) == std::string_view::npos;
  };
  constexpr std::string_view kRandom = "bcdfghjklmnpqrstvwxz2456789";
  const std::vector<std::string_view> parts = split(host, '-');
  return is_made_of(host, "0123456789abcdef", 12, 12) ||
         (parts.size() >= 3 && is_made_of(parts[parts.size() - 2], kRandom, 8, 10) &&
          is_made_of(parts.back(), kRandom, 5, 5));
}

// nvidia-smi gives "Unknown Error" both for a faulty GPU and in a container that has lost its devices. We take it to be
// the container if nvidia-smi works elsewhere on the host, or if the host's name looks like a container's.
void gather_lost_access(const HostCheck& node, std::vector<SeenFault>& seen) {
  const Facts& facts = node.facts;
  const auto problem = std::ranges::find(facts.driver_problems, ProblemKind::unknown_error, &DriverProblem::kind);
  const bool has_gpu_fault = std::ranges::any_of(node.findings, [](const Finding& finding) {
    return finding.severity == critical && finding.subject.kind == "gpu";
  });
  if (problem != facts.driver_problems.end() && !has_gpu_fault &&
      (lists_gpus_of(facts, Vendor::nvidia) || is_named_like_a_container(facts.host))) {
    seen.push_back(seen_in({SetupFault::container_lost_gpus, {}, problem->from}));
  }
}

// All set-up faults that the facts show, in the order of the table, and without those that a more exact one supersedes.
std::vector<SeenFault> gather_faults(const HostCheck& node) {
  std::vector<SeenFault> all;
  gather_messages(node.facts, all);
  gather_events(node, all);
  gather_bindings(node.facts, all);
  gather_lost_access(node, all);
  std::map<SetupFault, bool> has_address;
  for (const SeenFault& seen : all) {
    has_address[seen.message.fault] |= seen.message.pci.has_value();
  }
  std::erase_if(all, [&](const SeenFault& seen) {
    const SetupMessage& message = seen.message;
    return (!message.pci && has_address[message.fault]) || std::ranges::any_of(has_address, [&](const auto& other) {
             return is_one_of(info(other.first).name, info(message.fault).superseded_by);
           });
  });
  std::ranges::stable_sort(all, {}, [](const SeenFault& seen) { return seen.message.fault; });
  return all;
}

// A finding that says that a driver failed or lacks a GPU, and not why.
struct SetupSymptom {
  Finding* finding = nullptr;
  std::optional<Vendor> vendor;
  bool is_before_reload = false;     // the driver was loaded again after it
  bool can_be_a_containers = false;  // a container without access to the GPUs gets the same error
  bool is_explained = false;
};

std::optional<SetupSymptom> as_symptom(const Facts& facts, Finding& finding) {
  if (finding.severity == Severity::info || finding.evidence.empty() ||
      (finding.id != Id::gpu_driver_error && finding.id != Id::gpu_missing)) {
    return std::nullopt;
  }
  for (const DriverProblem& problem : facts.driver_problems) {
    if (problem.from == finding.evidence.front() && problem.kind != ProblemKind::mismatch &&
        problem.kind != ProblemKind::no_answer) {
      return SetupSymptom{&finding, problem.vendor, false,
                          problem.kind == ProblemKind::unknown_error || problem.kind == ProblemKind::other};
    }
  }
  for (const RepeatedEvent& event : facts.events) {
    if (event.evidence == finding.evidence && event.detail == "driver_error" && !event.variant.empty()) {
      return SetupSymptom{&finding, vendor_of_event(event), was_reloaded(facts, event)};
    }
  }
  if (finding.id == Id::gpu_missing && finding.subject.pci) {
    return SetupSymptom{&finding};
  }
  return std::nullopt;
}

bool explains_symptom(const Facts& facts, const SeenFault& seen, const SetupSymptom& symptom) {
  const bool is_before_reload = seen.event != nullptr && was_reloaded(facts, *seen.event);
  if (seen.role == SetupRole::other || is_before_reload != symptom.is_before_reload ||
      (seen.vendor && symptom.vendor && seen.vendor != symptom.vendor)) {
    return false;
  }
  if (info(info(seen.message.fault).id).layer == Layer::app) {
    return symptom.can_be_a_containers;
  }
  const std::optional<PciAddress>& failed = symptom.finding->subject.pci;
  if (!failed) {
    return true;
  }
  if (seen.message.pci) {
    return seen.message.pci->slot() == failed->slot();
  }
  // The kernel's line is about one GPU, and has lost its address. A GPU that another driver holds is never tried.
  return seen.event != nullptr && seen.role != SetupRole::may_be_meant && symptom.finding->past;
}

Subject subject_of_message(const HostCheck& node, const SetupMessage& message) {
  if (!message.uuid.empty()) {
    const auto gpu = std::ranges::find(node.facts.gpus, message.uuid, &GpuFacts::uuid);
    if (gpu != node.facts.gpus.end()) {
      return gpu->subject();
    }
    return Subject{.kind = "gpu", .uuid = message.uuid};
  }
  if (message.pci) {
    return node.gpu_subject(message.pci);
  }
  return Subject();
}

// A syslog keeps what modprobe said in earlier boots. The message's first value is the module.
bool has_loaded_since(const Facts& facts, const SetupMessage& message) {
  Vendor vendor = Vendor::nvidia;
  std::string_view loaded = "nvidia_loaded";
  if (message.values[0] == "amdgpu") {
    vendor = Vendor::amd;
    loaded = "amd_loaded";
  }
  return lists_gpus_of(facts, vendor) || std::ranges::any_of(facts.events, [&](const RepeatedEvent& event) {
           return event.detail == loaded && !event.evidence.empty() &&
                  event.evidence.back().source == message.from.source && event.last.line > message.from.line;
         });
}

Finding describe_fault(const HostCheck& node, const SeenFault& seen) {
  const SetupFaultInfo& about = info(seen.message.fault);
  const auto& [first, second] = seen.message.values;
  Finding finding{.id = about.id,
                  .severity = about.severity,
                  .subject = subject_of_message(node, seen.message),
                  .summary = fmt::format(fmt::runtime(about.summary), first, second),
                  .evidence = {seen.message.from},
                  .remedy = about.remedy,
                  .action = std::string(about.action),
                  .layer = info(about.id).layer};
  if (seen.event == nullptr) {
    if (about.name.starts_with("module_") && has_loaded_since(node.facts, seen.message)) {
      downgrade_to_info(
          finding, about.remedy,
          "The driver is loaded, so this may be over. If it concerns a kernel or a driver that is not running yet, or "
          "if it happens again: " +
              finding.action);
    }
    return finding;
  }
  date_by_event(finding, *seen.event);
  // A summary that starts with "it" needs a GPU, even one without an address.
  if (about.role != SetupRole::may_be_meant) {
    finding.subject.kind = "gpu";
  }
  const bool is_loaded = was_reloaded(node.facts, *seen.event);
  std::string why_over;
  if (node.is_live()) {
    why_over = why_ended(node.facts, *seen.event, about.remedy);
  }
  if (!why_over.empty()) {
    finding.end(std::move(why_over));
  } else if (seen.role == SetupRole::may_be_meant && (is_loaded || lists_gpus_of(node.facts, seen.vendor))) {
    downgrade_to_info(
        finding, about.remedy,
        "The driver has loaded, so this may be on purpose or already fixed. If it is neither: " + finding.action);
  } else if (is_loaded) {
    finding.action += " The log shows a reboot or a driver reload since then, so this may have been fixed already.";
  }
  return finding;
}

// Marks the symptoms that this fault explains, and adds their evidence to `cause`. Returns whether there were any.
bool absorb_symptoms(const Facts& facts, const SeenFault& seen, std::vector<SetupSymptom>& symptoms, Finding& cause) {
  bool has_any = false;
  for (SetupSymptom& symptom : symptoms) {
    if (cause.severity > Severity::info && explains_symptom(facts, seen, symptom)) {
      has_any = symptom.is_explained = true;
      cause.evidence.push_back(symptom.finding->evidence.front());
      // What a container cannot open says nothing of the host's driver.
      if (cause.layer == Layer::gpu) {
        cause.severity = std::max(cause.severity, symptom.finding->severity);
      }
    }
  }
  return has_any;
}

// If the GPUs that --expect-gpus misses are present but unusable, replaces that finding's advice with the fault's.
void readvise_short_count(HostCheck& node, const std::vector<SeenFault>& faults) {
  std::set<PciAddress> unusable;
  const SetupFaultInfo* first = nullptr;
  for (const SeenFault& seen : faults) {
    const GpuFacts* gpu = node.facts.gpu_at(seen.message.pci);
    if (seen.message.pci && (gpu == nullptr || !gpu->listed)) {
      unusable.insert(seen.message.pci->slot());
      if (first == nullptr) {
        first = &info(seen.message.fault);
      }
    }
  }
  for (Finding& finding : node.findings) {
    if (first != nullptr && finding.id == Id::gpu_missing && finding.variant == "expected" &&
        node.facts.listed_gpus() + unusable.size() >= node.facts.expected_gpus) {
      finding.summary += fmt::format("; {} is there, but {}", unusable.begin()->kernel_form(), first->summary);
      finding.advise(first->remedy, first->action);
    }
  }
}

// Judges the Xids that the device plugin logged. Returns the UUIDs of the GPUs whose Xid is an alarm.
std::set<std::string> judge_plugin_xids(HostCheck& node) {
  std::set<std::string> alarmed;
  for (const auto& message : node.facts.setup_messages) {
    if (message->fault != SetupFault::plugin_xid) {
      continue;
    }
    const Subject subject = subject_of_message(node, *message);
    const unsigned code = parse_number<unsigned>(message->values[0]).value_or(0);
    const auto is_its_xid = [&](const Finding& finding) {
      return finding.id == Id::gpu_xid && finding.code == code && finding.subject.is_same_as(subject);
    };
    // The kernel log may have it too.
    if (std::ranges::none_of(node.findings, is_its_xid)) {
      const size_t before = node.findings.size();
      judge_one_event(node, {.kind = EventKind::xid, .code = code, .count = 1, .evidence = {message->from}});
      for (size_t at = before; at < node.findings.size(); ++at) {
        node.findings[at].subject = subject;
      }
    }
    const auto xid = std::ranges::find_if(node.findings, is_its_xid);
    if (xid != node.findings.end() && xid->severity > Severity::info) {
      xid->action += " The device plugin offers the GPU again only after its own pod is restarted.";
      alarmed.insert(message->uuid);
    }
  }
  return alarmed;
}

}  // namespace

void judge_setup(HostCheck& node) {
  const std::set<std::string> with_xid = judge_plugin_xids(node);
  const std::vector<SeenFault> faults = gather_faults(node);
  if (faults.empty()) {
    return;
  }
  readvise_short_count(node, faults);
  std::vector<SetupSymptom> symptoms;
  for (Finding& finding : node.findings) {
    if (const auto symptom = as_symptom(node.facts, finding)) {
      symptoms.push_back(*symptom);
    }
  }
  std::deque<Finding> findings;
  for (const SeenFault& seen : faults) {
    Finding finding = describe_fault(node, seen);
    const bool explains_any = absorb_symptoms(node.facts, seen, symptoms, finding);
    const bool is_told_by_xid =
        seen.message.fault == SetupFault::plugin_withdrew_gpu && with_xid.contains(seen.message.uuid);
    if ((explains_any || seen.role != SetupRole::only_explains) && !is_told_by_xid) {
      findings.push_back(std::move(finding));
    }
  }
  for (Finding& finding : node.findings) {
    const auto symptom = std::ranges::find(symptoms, &finding, &SetupSymptom::finding);
    if (symptom == symptoms.end() || !symptom->is_explained) {
      findings.push_back(std::move(finding));
    }
  }
  node.findings = std::move(findings);
}

}  // namespace gpusleuth::doctor
