#include "base/strings/timestamp.hpp"
#include "model/profiles/profile_summary.hpp"
#include "model/reports/json_keys.hpp"
#include "outputs/analysis/analysis_report.hpp"
#include "outputs/cost/cost_json.hpp"
#include "outputs/reports/report_json.hpp"

namespace gpusleuth {
namespace {

using Json = nlohmann::ordered_json;

std::string_view answer_of(const TreeStep& step) {
  if (step.measured.empty()) {
    return "unknown";
  }
  return step.yes ? "yes" : "no";
}

void add_cause(Json& finding, const Cause& cause) {
  finding["blame"] = name_of(cause.blame);
  if (cause.seconds > 0) {
    put(finding, "seconds", cause.seconds);
  }
  if (cause.seconds > 0 || cause.share > 0) {
    put(finding, "share", cause.share);
    put(finding, "lost_share", cause.lost);
    put(finding, "gain_upper_bound", cause.gain());
  }
  for (const TreeStep& step : cause.path) {
    Json& entry = finding["path"].emplace_back(Json{{"question", step.question}, {"answer", answer_of(step)}});
    put(entry, "measured", step.measured);
  }
  finding["advice"] = cause.advice;
  put(finding, "next_look", cause.next_command);
}

Json analysis_part_json(const Cost& cost) {
  Json json = cost_tree(cost);
  for (Json& job : json["jobs"]) {
    const Json name = job["name"];
    job["workload"] = name;
  }
  return json;
}

Json analysis_part_json(const EntitySummary& summary) {
  const Entity& entity = summary.entity;
  Json json{{"kind", name_of(entity.kind)}};
  put(json, "host", entity.host);
  put(json, "name", entity.name);
  put(json, "model", entity.model);
  put(json, "workload", entity.workload);
  for (const auto& [key, text] : entity.traits) {
    put(json, key, text);
  }
  put(json, "seconds", summary.seconds);
  for (const SignalInfo& about : kSignals) {
    const bool has_a_mean = about.signal != Signal::last_xid && about.signal != Signal::clock_events &&
                            about.signal != Signal::energy && about.signal != Signal::steps &&
                            about.signal != Signal::thermal_violation;
    if (has_a_mean && summary.means.has(about.signal)) {
      put(json["means"], about.name, summary.means[about.signal]);
    }
  }
  return json;
}

Json analysis_part_json(const ProfileSummary& profile) {
  Json json;
  if (profile.seconds == 0 && profile.sampled) {
    put(json, "seconds", profile.sampled->seconds);
  } else {
    put(json, "seconds", profile.seconds);
  }
  json["kernels"] = profile.kernels;
  if (profile.shares) {
    put(json, "compute_share", profile.shares->compute);
    put(json, "comm_share", profile.shares->comm);
    put(json, "copy_share", profile.shares->copy);
    put(json, "idle_share", profile.shares->idle);
  }
  json["gpus"] = profile.gpus;
  put(json, "step_seconds", profile.step_seconds.value_or(kUnknown));
  json["kernel_classes"] = Json::object();
  for (const ProfileSummary::KernelClass& kind : profile.kernel_classes) {
    put(json["kernel_classes"], kind.name, kind.share);
  }
  if (const auto& sampled = profile.sampled) {
    json["sampled"] = {{"ranks", sampled->ranks}, {"samples", sampled->samples}};
    put(json["sampled"], "seconds", sampled->seconds);
    put(json["sampled"], "busy_share", sampled->busy_share);
  }
  json["losses"] = Json::array();
  for (const ProfileSummary::Loss& loss : profile.losses) {
    Json& entry = json["losses"].emplace_back(Json{{"id", info(loss.id).name}});
    put(entry, "share", loss.share);
    if (loss.location) {
      entry["location"] = location_tree(*loss.location);
    }
  }
  return json;
}

}  // namespace

Json analysis_tree(const Analysis& analysis) {
  Json json = report_tree(analysis.report, false);
  const CauseIndex causes(analysis);
  for (size_t at = 0; at < analysis.report.findings.size(); ++at) {
    if (const Cause* cause = causes.cause_of(analysis.report.findings[at])) {
      add_cause(json["findings"][at], *cause);
    }
  }

  json["blame"] = name_of(analysis.blame);
  json["summary"] = verdict_line(analysis);
  put(json, "command", analysis.command);
  if (analysis.exit_status) {
    json["exit_status"] = *analysis.exit_status;
  }
  if (is_known(analysis.start)) {
    json["start"] = rfc3339(analysis.start);
  }
  put(json, "seconds", analysis.seconds);
  put(json, "startup_share", analysis.startup_share);
  put(json, "utilization", analysis.utilization);
  if (is_known(analysis.steps_per_second)) {
    put(json["speed"], "steps", analysis.steps);
    put(json["speed"], "steps_per_second", analysis.steps_per_second);
  }
  if (analysis.profile && (analysis.profile->seconds > 0 || analysis.profile->sampled)) {
    json["profile"] = analysis_part_json(*analysis.profile);
  }
  if (analysis.cost) {
    json["cost"] = analysis_part_json(*analysis.cost);
  }
  json["to_record"] = analysis.to_record;
  json["notes"] = analysis.notes;
  json["entities"] = Json::array();
  for (const EntitySummary& summary : analysis.entities) {
    json["entities"].push_back(analysis_part_json(summary));
  }
  return json;
}

std::string analysis_as_json(const Analysis& analysis) { return print_json(analysis_tree(analysis)); }

std::string comparison_as_json(const Analysis& before, const Analysis& after) {
  Json json{{"schema", 1}, {"summary", comparison_line(before, after)}};
  if (const double ratio = speedup(before, after); is_known(ratio)) {
    put(json, "speedup", ratio);
    json["speedup_basis"] = have_step_rates(before, after) ? "steps" : "time";
  }
  for (const Change& change : changes_between(before, after)) {
    put(json["changes"][change.key], "before", change.before);
    put(json["changes"][change.key], "after", change.after);
  }
  json["before"] = analysis_tree(before);
  json["after"] = analysis_tree(after);
  return print_json(json);
}

}  // namespace gpusleuth
