#include "doctor/jobs/incident_findings.hpp"

#include <algorithm>
#include <csignal>
#include <set>

#include "base/text.hpp"
#include "doctor/jobs/gpu_memory_advice.hpp"
#include "doctor/jobs/job_rules.hpp"

namespace gpusleuth::doctor {
namespace {

using Id = FindingId;
using Role = LogSignature::Role;

std::string with_value(std::string_view text, std::string_view value) {
  const auto [before, after] = cut(text, "{}");
  if (contains(text, "{}")) {
    return fmt::format("{}{}{}", before, value, after);
  }
  return std::string(text);
}

std::string shortened(std::string_view message) {
  constexpr size_t kLongest = 200;
  if (message.size() <= kLongest) {
    return squeeze(message);
  }
  // Cut at a blank, unless that would lose more than half.
  size_t end = message.rfind(' ', kLongest);
  if (end == std::string_view::npos || end <= kLongest / 2) {
    end = kLongest;
  }
  return squeeze(message.substr(0, end)) + " ...";
}

Finding describe_exit(const LogEvent& event) {
  if (event.signal == nullptr) {
    std::string summary = "a process of the job was ended by a signal";
    if (event.exit_status) {
      summary = fmt::format("a process of the job ended with exit status {}", *event.exit_status);
    }
    return job_finding(Id::job_failed, std::move(summary), {event.from});
  }
  std::string_view who = event.signature->summary;
  if (who.empty()) {
    who = "the job";
  }
  const Id id = event.signal->number == SIGINT ? Id::job_cancelled : Id::job_killed;
  Finding finding = job_finding(id, fmt::format("{} was killed by {}", who, event.signal->name), {event.from});
  finding.action = event.signal->action;
  if (event.signal->kind == FatalSignal::Kind::request) {
    finding.blame = Blame::nobody;
    finding.retry_can_help = true;
  }
  return finding;
}

// An exception that has no signature.
Finding describe_plain_exception(const LogEvent& event) {
  Finding finding = job_finding(Id::job_exception, shortened(event.message), {event.from});
  if (event.is_cut_off) {
    // The missing line could name anything, from a typing mistake to a server that was down.
    finding.blame = Blame::either;
    finding.action =
        "The traceback ends before the line that names the error. Pass the job's complete output to gpusleuth doctor.";
    return finding;
  }
  finding.blame = Blame::code;
  finding.retry_can_help = false;
  return finding;
}

Finding describe_event(const LogEvent& event) {
  const LogSignature* signature = event.signature;
  if (signature == nullptr) {
    return describe_plain_exception(event);
  }
  Finding finding;
  if (signature->role == Role::exit) {
    finding = describe_exit(event);
  } else if (signature->summary.empty()) {
    finding = job_finding(signature->id, shortened(event.message), {event.from});
  } else {
    finding = job_finding(signature->id, with_value(signature->summary, event.value), {event.from});
  }
  if (!signature->action.empty()) {
    finding.action = with_value(signature->action, event.job);
  }
  finding.blame = finding.blame.value_or(signature->blame);
  if (signature->retry != LogSignature::Retry::unknown) {
    finding.retry_can_help = signature->retry == LogSignature::Retry::yes;
  }
  return finding;
}

bool may_be_same_process(const LogEvent& one, const LogEvent& other) {
  if (other.has_role(Role::timeout) && !one.has_role(Role::timeout)) {
    return false;
  }
  return one.ranks.empty() || other.ranks.empty() || std::ranges::binary_search(other.ranks, one.ranks.front());
}

// The exception that the job was handling when the cause was raised. Null if there is none.
const LogEvent* handled_before_cause(const Incident& incident) {
  if (incident.cause == incident.events.data()) {
    return nullptr;
  }
  const LogEvent* before = incident.cause - 1;
  if (!before->was_handled) {
    return nullptr;
  }
  return before;
}

// The event that shows the line of code at fault. A kernel's assertion has no traceback, and an exception from a
// DataLoader worker may have none of the user's frames. The nearest exception of the same process then shows the line.
// For what a scheduler or a signal did, no other event's line is used.
const LogEvent* event_with_location(const Incident& incident) {
  const LogEvent& cause = *incident.cause;
  // A pool raises its worker's exception again in the caller.
  if (const LogEvent* handled = handled_before_cause(incident);
      handled != nullptr && handled->location && handled->message == cause.message) {
    return handled;
  }
  if (cause.location || (!cause.is_exception && (cause.has_id(Id::job_host_oom) || cause.has_id(Id::job_node_failed) ||
                                                 cause.has_role(Role::stop) || cause.has_role(Role::exit)))) {
    return &cause;
  }
  const LogEvent* nearest = &cause;
  for (const LogEvent& event : incident.events) {
    const bool is_of_launcher = event.has_id(Id::job_failed) && !contains(event.message, "ProcessRaised");
    const bool is_related = &event > &cause || strength_of(event) != Strength::cause;
    if (event.location && strength_of(event) > Strength::none && !is_of_launcher && is_related &&
        may_be_same_process(cause, event) && nearest <= &cause) {
      nearest = &event;
    }
  }
  return nearest;
}

// Whether the line names the rank at fault, and not the one that printed it.
bool names_a_culprit(const LogEvent& event) {
  return event.has_role(Role::timeout) && contains(event.signature->captures, "r");
}

// Whether `event` is about the same process as the cause, and so can give its rank. A rank that prints no prefix may
// still be named as the one that ended first, that a barrier waited for, or that the kernel killed.
bool is_of_same_death(const LogEvent& event, const LogEvent& cause) {
  if (!cause.is_exception && cause.has_id(Id::job_host_oom)) {
    return event.has_signal(FatalSignal::Kind::kill) || event.has_id(Id::job_host_oom);
  }
  const bool is_same_kind = event.signature != nullptr && cause.signature != nullptr && event.is_exception &&
                            event.signature->id == cause.signature->id && strength_of(event) == Strength::cause;
  return event.is_first_exit || names_a_culprit(event) || is_same_kind;
}

// A launcher or a scheduler says on which host a process ended.
std::string host_of(const JobLog& log, const Incident& incident, std::span<const unsigned> ranks) {
  if (!log.hosts.empty()) {
    if (ranks.empty() || !log.hosts.contains(ranks.front())) {
      return "";
    }
    return log.hosts.at(ranks.front());
  }
  std::set<std::string> hosts;
  for (const LogEvent& event : incident.events) {
    if ((event.has_role(Role::exit) || event.has_id(Id::job_host_oom)) && !event.host.empty()) {
      hosts.insert(event.host);
    }
  }
  if (hosts.size() == 1) {
    return *hosts.begin();
  }
  return "";
}

void find_rank_and_host(const JobLog& log, const Incident& incident, Finding& finding) {
  const LogEvent& cause = *incident.cause;
  // The ranks that report a stop, a timeout or a disagreement need not be at fault.
  if (finding.blame == Blame::nobody || finding.id == Id::job_collective_mismatch ||
      (cause.has_role(Role::timeout) && !names_a_culprit(cause))) {
    return;
  }
  finding.host = cause.host;
  if (finding.id == Id::job_node_failed) {
    return;
  }
  finding.ranks = cause.ranks;
  for (const LogEvent& event : incident.events) {
    if (finding.ranks.empty() && is_of_same_death(event, cause)) {
      finding.ranks = event.ranks;
    }
  }
  if (finding.host.empty()) {
    finding.host = host_of(log, incident, finding.ranks);
  }
}

// The main process fetches a batch's memory from the worker that made it. If that worker has just died, the fetch fails
// before PyTorch notices the death.
bool shows_dead_loader_worker(const LogEvent& event) {
  return contains(event.functions, " rebuild_storage_fd ") &&
         contains_any(event.message, "ConnectionResetError|ConnectionRefusedError|EOFError|FileNotFoundError");
}

// The message with the figures of the GPU's memory. An allocator's own line may come before the exception that has
// them.
GpuOomMessage find_oom_figures(const Incident& incident) {
  for (const LogEvent& event : incident.events) {
    if (event.signature == incident.cause->signature && gives_gpu_capacity(event.message)) {
      return parse_gpu_oom_message(event.message);
    }
  }
  return parse_gpu_oom_message(incident.cause->message);
}

// Like describe_event(), for the first cause of an incident, which may stand for a failure that has no line of its own.
// A signature cannot express that, since it sees one line and not the traceback's frames.
Finding describe_first_event(const LogEvent& event) {
  if (!shows_dead_loader_worker(event)) {
    return describe_event(event);
  }
  Finding finding =
      job_finding(Id::job_killed, "a worker of the DataLoader died before its batch was fetched", {event.from});
  finding.action = "This is usually the kernel's OOM killer. " + finding.action;
  finding.blame = Blame::either;
  return finding;
}

}  // namespace

Finding describe_cause(const JobLog& log, const Incident& incident) {
  const LogEvent& cause = *incident.cause;
  Finding finding = describe_first_event(cause);
  const LogEvent* located = event_with_location(incident);
  finding.location = located->location;
  if (located != &cause && located->is_exception) {
    finding.evidence.push_back(located->from);
  }
  if (const LogEvent* handled = handled_before_cause(incident); handled != nullptr && handled != located) {
    finding.evidence.push_back(handled->from);
  }
  if (cause.clue) {
    finding.evidence.push_back(*cause.clue);
    finding.action = "Read the error that the job printed just before it ended.";
  }
  // The zone is a guess, so the time serves only to rule out a cause on the node that is days away.
  if (const auto dated =
          std::ranges::find_if(incident.events, [](const LogEvent& event) { return event.time.has_value(); });
      dated != incident.events.end()) {
    finding.first = Moment{.time = dated->time, .year_guessed = true};
  }
  if (cause.is_of_kernel) {
    finding.pid = parse_number<unsigned>(cut(cause.value, " ").first);
  }
  find_rank_and_host(log, incident, finding);
  if (finding.id == Id::job_gpu_oom && cause.signature->action.empty()) {
    explain_gpu_oom(finding, find_oom_figures(incident), located->functions);
  }
  return finding;
}

std::vector<Finding> describe_consequences(const Incident& incident) {
  std::vector<Finding> findings;
  for (const LogEvent& event : incident.events) {
    // What came before and was harmless, and the launcher's own traceback, are no consequences worth listing.
    const Strength strength = strength_of(event);
    const bool is_same_failure = event.is_exception && !incident.cause->has_role(Role::stop) &&
                                 event.process == incident.cause->process && strength == Strength::cause;
    if (strength == Strength::none || is_same_failure || event.is_of_kernel ||
        (&event < incident.cause && strength == Strength::cause && event.signal == nullptr)) {
      continue;
    }
    Finding& finding = findings.emplace_back(describe_event(event));
    if (!event.ranks.empty()) {
      finding.summary += fmt::format(" ({})", describe_ranks(event.ranks));
    }
  }
  return findings;
}

}  // namespace gpusleuth::doctor
