#include "diagnosis/profile_merge.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/profiles/profile_summary.hpp"

namespace gpusleuth::diagnosis {
namespace {

using Id = FindingId;

void erase_with_causes(std::vector<Finding>& findings, const std::vector<std::string>& keys, CauseEditor& causes) {
  std::erase_if(findings, [&](const Finding& finding) { return std::ranges::count(keys, finding.key) > 0; });
  for (const std::string& key : keys) {
    causes.remove(key);
  }
}

// Where both have found the same cause, the readings' finding keeps its sizes, and gets the profile's evidence and its
// more exact advice.
void merge_same_causes(std::vector<Finding>& of_profiles, std::vector<Finding>& of_readings, CauseEditor& causes) {
  std::vector<std::string> told;
  for (const Finding& exact : of_profiles) {
    const auto known = std::ranges::find(of_readings, exact.id, &Finding::id);
    const Cause* exact_cause = causes.find(exact);
    if (known == of_readings.end()) {
      continue;
    }
    Cause* cause = causes.find(*known);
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
  erase_with_causes(of_profiles, told, causes);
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

// Makes the readings' waits for the host into consequences of the `code.` finding that leads, with its advice. Where
// the node limits a data loader, the advice goes the other way.
void subordinate_to(Finding& leader, std::vector<Finding>& of_readings, CauseEditor& causes) {
  Cause* leading = causes.find(leader);
  for (Finding& finding : of_readings) {
    Cause* cause = causes.find(finding);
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
      cause->next_command.clear();
    }
  }
}

// A job that trains on the CPU is meant to keep it busy.
void excuse_busy_cpus(std::vector<Finding>& of_readings, CauseEditor& causes) {
  std::vector<std::string> excused;
  for (const Finding& finding : of_readings) {
    const Cause* cause = causes.find(finding);
    if (finding.id == Id::cause_cpu_bound && cause != nullptr && cause->blame != Blame::node) {
      excused.push_back(finding.key);
    }
  }
  erase_with_causes(of_readings, excused, causes);
}

}  // namespace

Cause* CauseEditor::find(const Finding& finding) {
  for (; indexed_ < causes_.size(); ++indexed_) {
    indexes_.emplace(causes_[indexed_].key, indexed_);
  }
  const auto found = indexes_.find(finding.key);
  if (found == indexes_.end() || removed_.contains(finding.key)) {
    return nullptr;
  }
  return &causes_[found->second];
}

void CauseEditor::erase_removed() {
  std::erase_if(causes_, [&](const Cause& cause) { return removed_.contains(cause.key); });
  indexes_.clear();
  indexed_ = 0;
  removed_.clear();
}

void merge_with_readings(std::vector<Finding>& of_profiles, std::vector<Finding>& of_readings,
                         const ProfileSummary* profile, CauseEditor& causes) {
  constexpr double kMostlyComputing = 0.75;
  merge_same_causes(of_profiles, of_readings, causes);
  const auto leader = std::ranges::find_if(
      of_profiles, [](const Finding& finding) { return !finding.is_cause() && finding.severity > Severity::info; });
  if (leader != of_profiles.end()) {
    subordinate_to(*leader, of_readings, causes);
  } else if (profile != nullptr) {
    const auto& sampled = profile->sampled;
    if (sampled && !sampled->has_gpus && sampled->busy_share >= kMostlyComputing) {
      excuse_busy_cpus(of_readings, causes);
    }
  }
}

}  // namespace gpusleuth::diagnosis
