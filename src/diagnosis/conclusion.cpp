// Turns a Diagnoser's state into its report: the findings of all rules as one list, and the verdict.

#include <unordered_map>

#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "diagnosis/finding_merge.hpp"
#include "diagnosis/headline.hpp"
#include "diagnosis/profile_merge.hpp"
#include "diagnosis/state.hpp"
#include "doctor/diagnose.hpp"
#include "doctor/verdict.hpp"
#include "model/findings/job_verdict.hpp"
#include "model/findings/named_finding.hpp"
#include "model/profiles/profile_summary.hpp"

namespace gpusleuth::diagnosis {
namespace {

// One host's part of the report.
struct HostPart {
  HostReport report;
  std::vector<Finding> findings;
};

using HostParts = std::map<std::string, HostPart>;

void shift_times(Finding& finding, double seconds) {
  for (std::optional<Moment>* moment : {&finding.first, &finding.last}) {
    if (*moment && (*moment)->time) {
      *(*moment)->time += seconds;
    }
  }
  for (Episode& episode : finding.episodes) {
    episode.start += seconds;
    episode.end += seconds;
  }
}

// Adds what doctor's rules have found in the readings of a host's GPUs.
void add_state_findings(const State& state, const std::string& host, const HostHealth& health, HostPart& part) {
  const auto tracks = state.history.tracks.find(host);
  if (tracks == state.history.tracks.end() || state.has_live_facts(host)) {
    return;
  }
  // A job's recording lacks the widths of the PCIe slots and the age of the error counters. So the links and the
  // counters' totals are left to doctor, which knows those on the same node.
  const bool is_of_one_job = tracks->second.job() != nullptr;
  const bool shows_only_a_start = is_of_one_job && part.report.layer_results[Layer::gpu].checked.empty();
  for (const auto& [name, gpu] : health.gpus) {
    const auto track = tracks->second.gpus.find(name);
    if (track == tracks->second.gpus.end()) {
      continue;
    }
    if (!shows_only_a_start) {
      gpu.note_checked(part.report.layer_results);
    }
    for (Finding& finding :
         gpu.findings({state.settings, state.history.first}, *track->second.entity, !is_of_one_job)) {
      if (is_of_one_job && is_one_of(info(finding.id).name, "pcie.width_degraded pcie.speed_degraded")) {
        continue;
      }
      // An Xid may leave the gauge while its remedy is still due, so that is no recovery. The exception is Xid 79,
      // whose episode ends only when the GPU answers again.
      if (finding.id != FindingId::gpu_xid || finding.code == 79U) {
        note_recovery(finding);
      }
      merge_finding(part.findings, std::move(finding));
    }
  }
}

// Reports the GPUs that a host used to list and no longer does.
void add_missing_gpus(const State& state, const std::string& host, const HostHealth& health, HostPart& part) {
  std::vector<std::string> missing;
  double last_seen = kUnknown;
  for (const auto& [name, time] : health.last_listed) {
    if (time < health.listed_at) {
      missing.push_back(name);
      last_seen = std::fmax(last_seen, time);
    }
  }
  const auto reports_loss = [](const Finding& known) {
    return known.severity > Severity::info && known.id == FindingId::gpu_missing;
  };
  if (missing.empty() || std::ranges::any_of(part.findings, reports_loss)) {
    return;
  }
  part.findings.push_back(make_finding(
      FindingId::gpu_missing, Severity::warning, host, {},
      fmt::format("it had {}, and now lists {}", counted(static_cast<double>(health.last_listed.size()), "GPU"),
                  health.last_listed.size() - missing.size()),
      {state.settings.source, 0,
       fmt::format("the last reading of GPU {} is from {}", join(missing, ", "), rfc3339(last_seen))}));
  part.findings.back().advise(
      Remedy::inspect,
      "Run gpusleuth doctor on the node: its driver may not have loaded, or the GPUs may be off the bus.");
}

// Moves the findings of the rules over time, and what those have checked, into the hosts' parts.
void add_findings_over_time(const State& state, Analysis& analysis, HostParts& parts) {
  if (state.is_watched() && analysis.seconds < kShortestWatch) {
    analysis.report.findings.clear();
    analysis.causes.clear();
  }
  for (HostReport& host : analysis.report.hosts) {
    HostReport& joined = parts[host.facts.host].report;
    if (state.has_live_facts(host.facts.host)) {
      continue;
    }
    if (joined.facts.gpus.empty()) {
      joined.facts.gpus = std::move(host.facts.gpus);
    }
    std::ranges::move(host.layer_results[Layer::gpu].checked,
                      std::back_inserter(joined.layer_results[Layer::gpu].checked));
    if (!state.is_watched()) {
      std::ranges::move(host.layer_results[Layer::app].checked,
                        std::back_inserter(joined.layer_results[Layer::app].checked));
    }
  }
  for (Finding& finding : analysis.report.findings) {
    shift_times(finding, state.clock_steps);
    std::vector<Finding>& own = parts[finding.host].findings;
    if (finding.is_cause() || finding.is_about_job()) {
      own.push_back(std::move(finding));
      continue;
    }
    if (finding.id == FindingId::gpu_frozen) {
      note_recovery(finding);
    }
    merge_finding(own, std::move(finding));
  }
  analysis.start += state.clock_steps;
}

// Returns the finding from facts that reports the same failure as a recorded one, as when a job's log is read beside
// its recording. Null if there is none.
const Finding* find_same_failure(std::span<const Finding> recorded, std::span<const Finding> of_facts) {
  const auto found = std::ranges::find_if(of_facts, [&](const Finding& fresh) {
    return fresh.severity > Severity::info && std::ranges::any_of(recorded, [&](const Finding& old) {
             return old.caused_by.empty() && old.is_about_job() &&
                    (fresh.id == old.id || (is_hang(fresh) && is_hang(old)));
           });
  });
  if (found == of_facts.end()) {
    return nullptr;
  }
  return &*found;
}

// Adds what `run` found while the job ran, unless the facts show the same. Call it after the rules over time, which
// report a job's exit status.
void add_job_findings(const State& state, std::span<const Finding> of_facts, HostParts& parts) {
  for (const auto& [host, recorded] : state.job_findings) {
    const Finding* same_failure = find_same_failure(recorded, of_facts);
    if (same_failure == nullptr) {
      std::ranges::copy(recorded, std::back_inserter(parts[host].findings));
      continue;
    }
    // The job may have failed here because of a rank on another host.
    for (Finding& finding : parts[host].findings) {
      if (finding.id == FindingId::job_failed && same_failure->host != host) {
        finding.caused_by = same_failure->key;
      }
    }
  }
}

// The profiles of one job. Its findings go to the first of its hosts.
struct ProfiledJob {
  SharedList<Profile> profiles;
  std::vector<HostParts::value_type*> hosts;
};

// Each recording says which job it belongs to. Traces do not, so they all count as one job: that of the first
// recording, if there is one.
std::map<std::string, ProfiledJob> group_profiles(const State& state, HostParts& parts) {
  std::map<std::string, ProfiledJob> jobs;
  for (const auto& [host, profiles] : state.recorded_profiles) {
    ProfiledJob& job = jobs[profiles.front()->job];
    std::ranges::copy(profiles, std::back_inserter(job.profiles));
    job.hosts.push_back(&*parts.try_emplace(host).first);
  }
  for (auto& entry : parts) {
    if (const SharedList<Profile>& traces = entry.second.report.facts.jobs.profiles; !traces.empty()) {
      if (jobs.empty()) {
        jobs.try_emplace("");
      }
      ProfiledJob& job = jobs.begin()->second;
      std::ranges::copy(traces, std::back_inserter(job.profiles));
      if (std::ranges::count(job.hosts, &entry) == 0) {
        job.hosts.push_back(&entry);
      }
    }
  }
  return jobs;
}

void add_profile_findings(const State& state, Analysis& analysis, HostParts& parts) {
  std::shared_ptr<const ProfileSummary> first_summary;
  CauseEditor causes(analysis.causes);
  bool has_sampled_stacks = false;
  for (const auto& [name, job] : group_profiles(state, parts)) {
    auto& [host, part] = *job.hosts.front();
    std::vector<Finding> findings = state.job_rules.judge_profiles(job.profiles, host, analysis);
    for (HostParts::value_type* entry : job.hosts) {
      merge_with_readings(findings, entry->second.findings, analysis.profile.get(), causes);
    }
    std::ranges::move(findings, std::back_inserter(part.findings));
    const auto summary = std::exchange(analysis.profile, nullptr);
    LayerResult& layer_result = part.report.layer_results[Layer::app];
    if (summary && summary->sampled) {
      layer_result.checked.emplace_back("where the time goes in sampled stacks");
      has_sampled_stacks = true;
    }
    if (summary && summary->seconds > 0) {
      layer_result.checked.emplace_back("where the time goes in a trace");
    } else if (!state.recorded_profiles.contains(host)) {
      layer_result.gaps.emplace_back("the trace lacks the GPU's activity");
      layer_result.is_inconclusive = true;
    }
    if (!first_summary) {
      first_summary = summary;
    }
  }
  causes.erase_removed();
  // Readings alone cannot tell a job that computes on the CPU from one that still imports, but stacks can.
  if (has_sampled_stacks) {
    std::erase(analysis.notes, analysis::kOnlyStartNote);
  }
  analysis.profile = std::move(first_summary);
}

// Runs the remaining rules, and sorts all findings by host. `analysis` has the results of the rules over time.
HostParts gather_findings(const State& state, std::vector<Facts> facts, Analysis& analysis) {
  HostParts parts;
  Report of_facts;
  if (!facts.empty()) {
    of_facts = doctor::apply_rules(std::move(facts), state.network.get());
    state.job_rules.judge_failures(of_facts);
  }
  for (HostReport& host : of_facts.hosts) {
    HostPart& part = parts[host.facts.host];
    part.report = std::move(host);
  }
  std::vector<Finding> found_in_facts;
  if (!state.job_findings.empty()) {
    found_in_facts = of_facts.findings;
  }
  for (Finding& finding : of_facts.findings) {
    // A cause from facts is a hint from one snapshot, and readings over time know better.
    if (finding.is_cause() && analysis.seconds > 0 && state.history.tracks.contains(finding.host)) {
      continue;
    }
    // A job's log can name a host of which nothing else is known.
    auto part = parts.find(finding.host);
    if (part == parts.end()) {
      part = parts.begin();
    }
    part->second.findings.push_back(std::move(finding));
  }
  add_findings_over_time(state, analysis, parts);
  add_job_findings(state, found_in_facts, parts);
  add_profile_findings(state, analysis, parts);
  for (const auto& [host, health] : state.history.health) {
    add_state_findings(state, host, health, parts[host]);
  }
  for (const auto& [host, findings] : state.limit_findings) {
    std::ranges::copy(findings, std::back_inserter(parts[host].findings));
  }
  for (auto [host, report] : state.agent_reports) {
    std::ranges::for_each(report.findings, note_recovery);
    defer_to_agent(parts[host].findings, host, report, state.is_watched());
  }
  for (const auto& [host, health] : state.history.health) {
    add_missing_gpus(state, host, health, parts[host]);
  }
  return parts;
}

// Faults stay as doctor has ordered them. The causes follow, by the time that they took.
void put_causes_last(Analysis& analysis) {
  std::ranges::stable_sort(analysis.causes, std::greater(), &Cause::seconds);
  std::unordered_map<std::string_view, double> seconds;
  for (const Cause& cause : analysis.causes) {
    seconds[cause.key] = cause.seconds;
  }
  const auto causes = std::ranges::stable_partition(analysis.report.findings,
                                                    [](const Finding& finding) { return !finding.is_cause(); });

  // A finding is costly to look up and to move, and there may be one for each of many jobs. So pointers are sorted.
  std::vector<std::pair<double, Finding*>> order;
  for (Finding& finding : causes) {
    order.emplace_back(seconds[finding.key], &finding);
  }
  std::ranges::stable_sort(order, std::greater(), [](const auto& entry) { return entry.first; });
  std::vector<Finding> sorted;
  sorted.reserve(order.size());
  for (const auto& [time, finding] : order) {
    sorted.push_back(std::move(*finding));
  }
  std::ranges::move(sorted, causes.begin());
}

}  // namespace

Analysis conclude(const State& state, std::vector<Facts> facts) {
  const bool has_facts = !facts.empty() || state.history.tracks.empty();
  Analysis analysis = analysis::conclude(state.history.tracks, state.settings, state.history.first, state.history.last);
  HostParts parts = gather_findings(state, std::move(facts), analysis);
  Report& report = analysis.report = {.inputs = state.inputs};
  for (auto& [host, part] : parts) {
    part.report.facts.host = host;
    report.hosts.push_back(std::move(part.report));
    std::ranges::move(part.findings, std::back_inserter(report.findings));
  }
  doctor::link_and_ignore(report.findings, state.ignored);

  // A watched node's verdict is on the node, and a job that wastes its GPU is no fault of that.
  const auto rest = std::ranges::stable_partition(
      report.findings, [&](const Finding& finding) { return !state.is_watched() || !finding.is_about_job(); });
  std::vector<Finding> of_jobs(std::make_move_iterator(rest.begin()), std::make_move_iterator(rest.end()));
  report.findings.erase(rest.begin(), rest.end());
  doctor::conclude(report);
  if (has_facts) {
    doctor::suggest_next_step(report);
  }
  withhold_healthy(report);
  // More readings would not tell why a job died.
  if (std::ranges::any_of(report.findings, explains_a_failed_job)) {
    analysis.to_record.clear();
  }
  put_causes_last(analysis);
  write_headline(analysis, state.is_watched());
  if (!of_jobs.empty()) {
    std::ranges::move(of_jobs, std::back_inserter(report.findings));
    put_causes_last(analysis);
  }
  return analysis;
}

}  // namespace gpusleuth::diagnosis
