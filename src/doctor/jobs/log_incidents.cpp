// Splits a log's events into incidents, and decides which of them were failures.

#include "doctor/jobs/log_incidents.hpp"

#include <algorithm>

namespace gpusleuth::doctor {
namespace {

using Events = std::span<const LogEvent>;
using Id = FindingId;
using Outcome = Incident::Outcome;
using Role = LogSignature::Role;

// The numbers of lines after an error that show that the job went on.
// A progress bar is drawn once or twice more as an exception closes it.
constexpr size_t kWorkAfterCaughtError = 3;
// Other ranks print a few more steps after one has died.
constexpr size_t kWorkAfterDeath = 10;
constexpr size_t kLinesAfterCaughtError = 30;

// What is known of the incident that is being gathered.
class OpenIncident {
 public:
  explicit OpenIncident(bool has_launcher) : has_launcher_(has_launcher) {}

  void add(const LogEvent& event) {
    position_ = latest_of(position_, event.position);
    has_death_ = has_death_ || event.is_fatal();
    has_fatal_cause_ = has_fatal_cause_ || (event.is_fatal() && strength_of(event) == Strength::cause &&
                                            !event.was_handled && (event.is_exception || event.signal != nullptr));
    has_ended_ = has_ended_ || (event.is_fatal() && (event.has_role(Role::exit) || event.has_role(Role::stop)));
    has_launchers_summary_ = has_launchers_summary_ || (event.is_first_exit && has_fatal_cause_);
    is_stopped_ = is_stopped_ || event.has_role(Role::stop);
    is_restarted_ = event.has_role(Role::restart);
    has_ranks_ = has_ranks_ || !event.ranks.empty() || !event.process.empty();
    if (!event.job.empty()) {
      job_ = event.job;
    }
  }

  // Whether `event` starts a new incident.
  [[nodiscard]] bool ends_before(const LogEvent& event) const {
    const size_t lines = printed_between(position_, event.position).other_lines;
    const size_t work_that_ends_it = has_death_ ? kWorkAfterDeath : kWorkAfterCaughtError;
    if (is_restarted_ || (!job_.empty() && !event.job.empty() && event.job != job_) ||
        printed_between(position_, event.position).work_lines >= work_that_ends_it) {
      return true;
    }
    if (!has_death_) {
      return lines >= kLinesAfterCaughtError;
    }
    if (is_late_notice(event)) {
      return false;
    }
    const bool has_worked = printed_between(position_, event.position).step_lines > 0;
    if (has_launchers_summary_ && has_worked) {
      return true;
    }
    if (strength_of(event) != Strength::cause) {
      return false;
    }
    // Without a launcher there is one process at a time, and a second death is that of another program or attempt.
    const bool is_new_process = event.is_exception || has_worked;
    const bool dies_again = has_fatal_cause_ && event.is_fatal() && is_new_process && !has_launcher_ && !has_ranks_;
    return dies_again || (has_ended_ && lines > kLinesOfOneMessage && (event.is_fatal() || !is_stopped_));
  }

 private:
  bool has_launcher_;
  LogPosition position_;  // of the latest event
  std::string job_;
  bool has_death_ = false;              // some process has ended
  bool has_fatal_cause_ = false;        // one has ended by an uncaught exception or a crash
  bool has_ended_ = false;              // an exit status, a signal or a stop was reported
  bool has_launchers_summary_ = false;  // the launcher has named the process that failed first
  bool is_stopped_ = false;             // by the scheduler or a person
  bool has_ranks_ = false;              // the lines name their rank or process
  bool is_restarted_ = false;           // the latest event is a restart
};

// Whether two incidents are really one. Buffered output can come between a death and its symptoms, and a scheduler's
// notice comes after all else.
bool continues(const Incident& earlier, const Incident& later) {
  if (earlier.events.back().has_role(Role::restart)) {
    return false;
  }
  // Ray goes on with its other workers, and says only at the end that one has failed.
  if (!earlier.cause->is_fatal()) {
    return earlier.cause->is_exception && later.cause->is_exception && later.cause->has_id(Id::job_failed) &&
           earlier.cause->process != later.cause->process;
  }
  if (is_late_notice(*later.cause)) {
    return earlier.cause->has_signal(FatalSignal::Kind::kill);
  }
  const bool has_ended = std::ranges::any_of(
      earlier.events, [](const LogEvent& event) { return event.has_role(Role::exit) || event.has_role(Role::stop); });
  const bool is_symptom = strength_of(*later.cause) == Strength::symptom && later.cause->signal == nullptr;
  const bool may_be_one_rank = !earlier.cause->ranks.empty() || !earlier.cause->is_exception;
  return !has_ended && (is_symptom || (strength_of(*later.cause) == Strength::timeout && may_be_one_rank));
}

void append(std::vector<Incident>& incidents, Events events) {
  const Incident incident{events, first_cause(events)};
  if (incident.cause == nullptr) {
    return;
  }
  if (incidents.empty() || !continues(incidents.back(), incident)) {
    incidents.push_back(incident);
    return;
  }
  const Events joined(incidents.back().events.begin(), events.end());
  incidents.back() = {joined, first_cause(joined)};
}

LogPosition end_of(const Incident& incident) {
  LogPosition end;
  for (const LogEvent& event : incident.events) {
    if (strength_of(event) > Strength::none) {
      end = latest_of(end, event.position);
    }
  }
  return end;
}

// Whether the job had said that it was done, and the cause is only a symptom of its shutdown.
bool is_at_exit(const JobLog& log, const LogEvent& cause) {
  return strength_of(cause) == Strength::symptom && std::any_of(log.events.data(), &cause, [&](const LogEvent& event) {
           return event.has_role(Role::finish) &&
                  printed_between(event.position, cause.position).work_lines < kWorkAfterCaughtError;
         });
}

// Whether the job survived an incident in which no process is known to have ended.
bool went_on(const JobLog& log, const Incident& incident, OtherLogs others) {
  const LogEvent& cause = *incident.cause;
  const LogPosition after = printed_between(end_of(incident), log.end);
  const bool has_finished =
      others.say_it_finished || std::any_of(&cause, log.events.data() + log.events.size(),
                                            [](const LogEvent& event) { return event.has_role(Role::finish); });
  if (after.work_lines >= kWorkAfterCaughtError || is_at_exit(log, cause)) {
    return true;
  }
  if (cause.has_role(Role::timeout)) {
    return has_finished && after.work_lines > 0;
  }
  if (is_often_harmless(cause)) {
    return has_finished || after.work_lines > 0 || after.other_lines >= kLinesOfOneMessage;
  }
  // A script may print "done" whatever happened to the program. So that counts only with a sign that the error was
  // caught.
  const bool was_caught = !cause.is_exception || !cause.functions.empty() || after.other_lines > kLinesOfOneMessage;
  return (has_finished && was_caught) || after.step_lines > 0 || after.other_lines >= kLinesAfterCaughtError;
}

bool is_failure(const JobLog& log, const Incident& incident, OtherLogs others) {
  if (log.exit_status == 0 ||
      (incident.cause->has_signal(FatalSignal::Kind::request) && is_at_exit(log, *incident.cause))) {
    return false;
  }
  return std::ranges::any_of(incident.events, &LogEvent::is_fatal) || !went_on(log, incident, others);
}

// Whether a later run has replaced this failure. A file such as nohup.out collects many runs. Within one job of a
// scheduler, a failure counts whatever its script did next.
bool is_incident_superseded(const JobLog& log, const Incident& incident, const Incident* last_failure) {
  // More than a buffer holds, which a job may still flush after the scheduler's last word.
  constexpr size_t kLinesOfAnotherRun = 200;
  const LogEvent& cause = *incident.cause;
  const LogPosition after = printed_between(end_of(incident), log.end);
  if (incident.events.back().has_role(Role::restart)) {
    return &incident == last_failure && after.work_lines >= kWorkAfterCaughtError;
  }
  if (!log.job.empty() || log.exit_status || is_late_notice(cause)) {
    return false;
  }
  const bool is_run_again =
      &incident != last_failure && (strength_of(cause) <= Strength::stop || cause.script.empty() ||
                                    last_failure->cause->script.empty() || cause.script == last_failure->cause->script);
  const size_t work_of_another_run = cause.job.empty() ? kWorkAfterDeath : kLinesOfAnotherRun;
  return is_run_again || after.other_lines >= kLinesOfAnotherRun || after.work_lines >= work_of_another_run;
}

}  // namespace

std::vector<Incident> find_incidents(const JobLog& log, OtherLogs others) {
  const bool has_launcher = std::ranges::any_of(
      log.events, [](const LogEvent& event) { return event.has_role(Role::exit) && event.exit_status; });
  std::vector<Incident> incidents;
  OpenIncident open(has_launcher);
  auto start = log.events.begin();
  for (auto event = start; event != log.events.end(); ++event) {
    if (event != start && open.ends_before(*event)) {
      append(incidents, {start, event});
      open = OpenIncident(has_launcher);
      start = event;
    }
    open.add(*event);
  }
  append(incidents, {start, log.events.end()});

  const Incident* last_failure = nullptr;
  for (Incident& incident : incidents) {
    incident.outcome = Outcome::outlived;
    if (is_failure(log, incident, others)) {
      incident.outcome = Outcome::failure;
      last_failure = &incident;
    }
  }
  for (Incident& incident : incidents) {
    if (incident.outcome == Outcome::failure &&
        (others.show_a_later_attempt || is_incident_superseded(log, incident, last_failure))) {
      incident.outcome = Outcome::superseded;
    }
  }
  return incidents;
}

}  // namespace gpusleuth::doctor
