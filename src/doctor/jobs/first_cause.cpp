#include "doctor/jobs/first_cause.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth::doctor {
namespace {

using Certainty = LogEvent::Certainty;
using Events = std::span<const LogEvent>;
using Id = FindingId;
using Role = LogSignature::Role;

bool is_plain_exception(const LogEvent& event) { return event.signature == nullptr || event.has_id(Id::job_exception); }

bool is_about_setup(const LogEvent& event) {
  return event.has_id(Id::app_hidden_gpus) || event.has_id(Id::app_cuda_mismatch) || event.has_id(Id::p2p_fabric_down);
}

bool shares_a_rank(const LogEvent& one, const LogEvent& other) {
  return std::ranges::any_of(one.ranks, [&](unsigned rank) { return std::ranges::binary_search(other.ranks, rank); });
}

// Whether `later` is the better cause, because the job survived `event` or it was only the start of `later`.
bool yields_to(const LogEvent& event, const LogEvent& later) {
  const Strength strength = strength_of(later);
  if (event.was_handled && is_plain_exception(event) && strength >= Strength::stop && later.is_exception) {
    return true;
  }
  const bool is_same_kind = !is_plain_exception(event) && later.signature == event.signature;
  if (event.is_fatal() || !later.is_fatal() || is_same_kind || strength < Strength::stop ||
      event.has_role(Role::timeout)) {
    return false;
  }
  const LogPosition between = printed_between(event.position, later.position);
  if (strength == Strength::stop && between.step_lines > 0) {
    return true;
  }
  const bool went_on = between.other_lines > kLinesOfOneMessage;
  if (!event.is_exception) {
    return went_on || is_about_setup(event);
  }
  // A library may raise its own exception in place of one from the user's code.
  const bool tells_more = event.location && !later.location && is_plain_exception(later);
  return strength == Strength::cause && later.is_exception && (went_on || (is_plain_exception(event) && !tells_more));
}

// After a timeout or a request to end, processes fail in all kinds of ways.
bool follows_from(const LogEvent& event, const LogEvent& earlier) {
  if (earlier.has_role(Role::stop)) {
    return true;
  }
  if (!is_plain_exception(event) && !event.has_role(Role::exit)) {
    return false;
  }
  if (earlier.has_role(Role::timeout)) {
    return !event.is_exception || event.ranks.empty() || earlier.ranks.empty() || shares_a_rank(event, earlier);
  }
  // Slurm and MPI kill the tasks that are left when they end a step.
  const bool ends_the_step = earlier.has_id(Id::job_cancelled) || contains(earlier.message, "MPI_A");
  return earlier.has_signal(FatalSignal::Kind::request) || (ends_the_step && event.has_signal(FatalSignal::Kind::kill));
}

// The first of the strongest events, leaving out those that follow from an earlier one or yield to a later one.
const LogEvent* first_strong_event(Events events) {
  Strength best_strength = Strength::none;
  const LogEvent* best = nullptr;
  std::vector<const LogEvent*> earlier_candidates;
  for (auto event = events.begin(); event != events.end(); ++event) {
    const Strength strength = strength_of(*event);
    if (strength > best_strength &&
        std::ranges::none_of(earlier_candidates,
                             [&](const LogEvent* earlier) { return follows_from(*event, *earlier); }) &&
        std::none_of(event + 1, events.end(), [&](const LogEvent& later) { return yields_to(*event, later); })) {
      best = &*event;
      best_strength = strength;
      earlier_candidates.push_back(best);
    }
  }
  return best;
}

// Whether `event` gives the reason for `cause`, as the kernel's OOM message gives the reason for a SIGKILL.
bool explains(const LogEvent& event, const LogEvent& cause) {
  if (event.is_of_kernel) {
    return cause.has_signal(FatalSignal::Kind::kill) || strength_of(cause) == Strength::symptom;
  }
  if (is_late_notice(event)) {
    return event.has_id(Id::job_node_failed) || is_plain_exception(cause) || cause.has_role(Role::exit) ||
           (strength_of(cause) < Strength::cause && cause.signature->retry != LogSignature::Retry::no) ||
           (strength_of(cause) == Strength::symptom);
  }
  if (cause.has_id(Id::app_hidden_gpus)) {
    return is_about_setup(event) && !event.has_id(Id::app_hidden_gpus);
  }
  // A rank that lost its connection to a peer is not at fault, if that peer ended first without a message.
  if (event.is_first_exit && cause.is_exception && strength_of(cause) == Strength::symptom && !cause.ranks.empty()) {
    return !shares_a_rank(event, cause);
  }
  // A scheduler sends a signal, and then says why.
  return event.has_role(Role::stop) && !event.is_exception && cause.has_id(Id::job_cancelled) && cause.is_exception;
}

}  // namespace

bool is_often_harmless(const LogEvent& event) {
  return !event.is_exception && (is_about_setup(event) || event.has_id(Id::job_failed));
}

Strength strength_of(const LogEvent& event) {
  if (event.certainty == Certainty::warning) {
    return Strength::none;
  }
  if (event.signature == nullptr) {
    return Strength::cause;
  }
  switch (event.signature->role) {
    case Role::cause:
    case Role::exception:
      return Strength::cause;
    case Role::timeout:
      return Strength::timeout;
    case Role::stop:
      return Strength::stop;
    case Role::symptom:
      return Strength::symptom;
    case Role::exit:
      if (event.has_signal(FatalSignal::Kind::crash) || event.has_signal(FatalSignal::Kind::kill)) {
        return Strength::cause;
      }
      return Strength::symptom;
    default:
      return Strength::none;
  }
}

bool is_late_notice(const LogEvent& event) {
  return !event.is_exception && event.is_fatal() &&
         (event.has_id(Id::job_host_oom) || event.has_id(Id::job_node_failed));
}

const LogEvent* first_cause(Events events) {
  const LogEvent* cause = first_strong_event(events);
  if (cause == nullptr || is_late_notice(*cause)) {
    return cause;
  }
  const auto reason = std::ranges::find_if(events, [&](const LogEvent& event) { return explains(event, *cause); });
  if (reason == events.end()) {
    return cause;
  }
  return &*reason;
}

}  // namespace gpusleuth::doctor
