#include "diagnosis/profile_merge.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/profiles/profile_summary.hpp"

namespace gpusleuth::diagnosis {
namespace {

using Id = FindingId;

Cause* find_cause(Analysis& analysis, const Finding& finding) {
  const auto found = std::ranges::find(analysis.causes, finding.key, &Cause::key);
  if (found == analysis.causes.end()) {
    return nullptr;
  }
  return &*found;
}

void erase_with_causes(std::vector<Finding>& findings, const std::vector<std::string>& keys, Analysis& analysis) {
  const auto is_listed = [&](const auto& one) { return std::ranges::count(keys, one.key) > 0; };
  std::erase_if(findings, is_listed);
  std::erase_if(analysis.causes, is_listed);
}

// The readings' finding keeps its sizes, and gets the profile's evidence and its more exact advice.
void tell_once(std::vector<Finding>& of_profiles, std::vector<Finding>& of_readings, Analysis& analysis) {
  std::vector<std::string> told;
  for (const Finding& exact : of_profiles) {
    const auto known = std::ranges::find(of_readings, exact.id, &Finding::id);
    const Cause* exact_cause = find_cause(analysis, exact);
    Cause* cause = known == of_readings.end() ? nullptr : find_cause(analysis, *known);
    if (cause == nullptr || exact_cause == nullptr || known->key == exact.key) {
      continue;
    }
    known->severity = std::max(known->severity, exact.severity);
    known->evidence.insert(known->evidence.end(), exact.evidence.begin(), exact.evidence.end());
    known->action = exact.action;
    known->ranks = exact.ranks;
    cause->advice = exact_cause->advice;
    told.push_back(exact.key);
  }
  erase_with_causes(of_profiles, told, analysis);
}

bool is_wait_for_host(const Finding& finding) {
  return is_one_of(info(finding.id).name,
                   "cause.starved cause.cpu_bound cause.transfer_bound cause.idle cause.storage_bound "
                   "cause.network_bound cause.memory_pressure cause.compute_bound cause.busy");
}

// More workers or another setting would not help a loader whose disk, network, memory or quota is the limit.
bool limits_the_loader(const Finding& finding, const Cause& cause) {
  return finding.severity > Severity::info && (cause.blame == Blame::node || finding.id == Id::cause_storage_bound);
}

void put_behind(Finding& leader, std::vector<Finding>& of_readings, Analysis& analysis) {
  Cause* leading = find_cause(analysis, leader);
  for (Finding& finding : of_readings) {
    Cause* cause = find_cause(analysis, finding);
    if (leading == nullptr || cause == nullptr || !is_wait_for_host(finding)) {
      continue;
    }
    if (leader.id == Id::code_input && limits_the_loader(finding, *cause)) {
      leader.action = finding.action;
      leader.blame = leading->blame = cause->blame;
      leading->advice = cause->advice;
    } else if (cause->blame != Blame::node && finding.id != Id::cause_storage_bound) {
      finding.action = leader.action;
      finding.caused_by = leader.key;
      // Its own share is that of the time in which it was the limit, which would read as a second size of the loss.
      finding.summary.resize(std::min(finding.summary.rfind(", for "), finding.summary.size()));
      cause->advice = leading->advice;
      cause->next_look.clear();
    }
  }
}

// A job that trains on the CPU is meant to keep it busy.
void excuse_busy_cpus(std::vector<Finding>& of_readings, Analysis& analysis) {
  std::vector<std::string> excused;
  for (const Finding& finding : of_readings) {
    const Cause* cause = find_cause(analysis, finding);
    if (finding.id == Id::cause_cpu_bound && cause != nullptr && cause->blame != Blame::node) {
      excused.push_back(finding.key);
    }
  }
  erase_with_causes(of_readings, excused, analysis);
}

}  // namespace

void merge_with_readings(std::vector<Finding>& of_profiles, std::vector<Finding>& of_readings, Analysis& analysis) {
  constexpr double kMostlyComputing = 0.75;
  tell_once(of_profiles, of_readings, analysis);
  const auto leader = std::ranges::find_if(
      of_profiles, [](const Finding& finding) { return !finding.is_cause() && finding.severity > Severity::info; });
  if (leader != of_profiles.end()) {
    put_behind(*leader, of_readings, analysis);
  } else if (analysis.profile) {
    const auto& sampled = analysis.profile->sampled;
    if (sampled && !sampled->has_gpus && sampled->busy_share >= kMostlyComputing) {
      excuse_busy_cpus(of_readings, analysis);
    }
  }
}

}  // namespace gpusleuth::diagnosis
