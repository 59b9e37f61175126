#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "outputs/analysis/analysis_report.hpp"
#include "outputs/analysis/profile_phrases.hpp"
#include "outputs/cost/cost_report.hpp"
#include "outputs/reports/report_phrases.hpp"
#include "outputs/reports/server_report.hpp"

namespace gpusleuth {
namespace {

// Three digits or more, and no exponent.
std::string figure(double value) {
  int decimals = 0;
  if (value > 0 && value < 100) {
    decimals = std::min(2 - static_cast<int>(std::floor(std::log10(value))), 4);
  }
  return fmt::format("{:.{}f}", value, decimals);
}

std::string describe_cost(const Cost& cost) {
  std::string text = fmt::format("{} GPU-hours", figure(cost.gpu_hours));
  if (is_known(cost.kilowatt_hours)) {
    text += fmt::format(", {} kWh", figure(cost.kilowatt_hours));
  }
  const double wasted = 100 * cost.wasted_gpu_hours / cost.gpu_hours;
  const double free = 100 * cost.free_gpu_hours / cost.gpu_hours;
  if (is_known(cost.spent)) {
    text += fmt::format(", {}, of which {} ({:.0f}%) wasted", dollars(cost.spent), dollars(cost.wasted), wasted);
    if (free > 0) {
      text += fmt::format(" and {} ({:.0f}%) on free GPUs", dollars(cost.free), free);
    }
    text += fmt::format(". At this pace a month costs {} and wastes {}", dollars(cost.monthly_spent),
                        dollars(cost.monthly_wasted));
  } else {
    text += fmt::format(", {:.0f}% of them wasted", wasted);
    if (free > 0) {
      text += fmt::format(" and {:.0f}% free", free);
    }
  }
  return text + ". " + cost_basis(cost);
}

std::string describe_cost_row(const CostRow& row) {
  std::string all = figure(row.gpu_hours) + " GPU-hours";
  std::string wasted = figure(row.wasted_gpu_hours);
  if (is_known(row.spent)) {
    all = dollars(row.spent);
    wasted = dollars(row.wasted);
  }
  if (row.kind == CostRow::Kind::free) {
    return fmt::format("free GPUs cost {}", all);
  }
  return fmt::format("{} wasted {} of {}", row.name, wasted, all);
}

// Describes the cost by job or by user. It is empty if the rows would only repeat the total.
std::string describe_rows(const std::optional<Cost>& cost, size_t group) {
  constexpr size_t kMostNamed = 5;
  if (!cost || cost->groups.at(group).size() < 2 || cost->groups.at(group).front().kind != CostRow::Kind::named) {
    return "";
  }
  std::vector<std::string> parts;
  for (const CostRow& row : first_rows(cost->groups.at(group), kMostNamed)) {
    parts.push_back(describe_cost_row(row));
  }
  return join(parts, "; ") + ".";
}

std::string short_name(FindingId id) { return std::string(cut(info(id).name, ".").second); }

// Over all jobs and GPUs.
std::map<FindingId, double> shares_of(const Analysis& analysis) {
  std::map<FindingId, double> shares;
  for (const Cause& cause : analysis.causes) {
    if (cause.seconds > 0) {
      shares[cause.id] += cause.seconds / analysis.judged_seconds;
    }
  }
  return shares;
}

std::string describe_time(const Analysis& analysis) {
  const std::map<FindingId, double> shares = shares_of(analysis);
  std::vector<std::pair<FindingId, double>> sorted(shares.begin(), shares.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  std::vector<std::string> parts;
  for (const auto& [id, share] : sorted) {
    if (share >= 0.005) {
      parts.push_back(fmt::format("{:.0f}% {}", 100 * share, short_name(id)));
    }
  }
  std::string text = join(parts, ", ");
  if (analysis.startup_share >= 0.02 && !parts.empty()) {
    text += fmt::format("; start-up and shutdown, {:.0f}% of the run, are left out", 100 * analysis.startup_share);
  }
  return text;
}

// "GPU busy? YES (93%)", for one question of the decision tree that has an answer.
std::string describe_tree_step(const TreeStep& step) {
  const std::string_view answer = step.yes ? "YES" : "no";
  if (step.measured == "yes" || step.measured == "no") {
    return fmt::format("{}? {}", step.question, answer);
  }
  return fmt::format("{}? {} ({})", step.question, answer, step.measured);
}

std::string format_changed_value(double value, std::string_view unit) {
  if (!is_known(value)) {
    return "-";
  }
  if (unit == "share") {
    return fmt::format("{:.0f}%", 100 * value);
  }
  if (unit == "%") {
    return fmt::format("{:.0f}%", value);
  }
  if (unit == "s" && value > 0 && value < 1) {
    return fmt::format("{:.0f} ms", 1000 * value);
  }
  if (unit == "s") {
    return rough_duration(value);
  }
  if (unit == "$") {
    return dollars(value);
  }
  return figure(value);
}

// Adding 0.0 turns a rounded -0 into +0.
std::string format_difference(const Change& change) {
  if (!is_known(change.before) || !is_known(change.after)) {
    return "";
  }
  if (change.unit == "share") {
    return fmt::format("{:+.0f} points", std::round(100 * (change.after - change.before)) + 0.0);
  }
  if (change.unit == "%") {
    return fmt::format("{:+.0f} points", std::round(change.after - change.before) + 0.0);
  }
  if (change.before > 0) {
    return fmt::format("{:+.0f}%", std::round(100 * ((change.after / change.before) - 1)) + 0.0);
  }
  return "";
}

// A job that runs for a fixed time takes as long however fast it is, so durations alone do not show a speed.
std::string describe_durations(const Analysis& before, const Analysis& after) {
  return fmt::format(
      "The first run took {} and the second {}. That shows which is faster only if both did the same work. To compare "
      "their speeds, record both with --progress-regex.",
      format_changed_value(before.seconds, "s"), format_changed_value(after.seconds, "s"));
}

}  // namespace

std::string dollars(double amount) {
  if (amount > 0 && amount < 0.1) {
    return fmt::format("${:.4f}", amount);
  }
  if (amount < 100) {
    return fmt::format("${:.2f}", amount);
  }
  return fmt::format("${:.0f}", amount);
}

std::string verdict_line(const Analysis& analysis) {
  constexpr std::array kBlames{"", "your code: ", "this node: ", "your code or this node: "};
  constexpr std::array kBlamesAmongHosts{"", "your code: ", "a node: ", "your code or a node: "};
  const auto& blames = analysis.report.hosts.size() > 1 ? kBlamesAmongHosts : kBlames;
  return blames.at(static_cast<size_t>(analysis.blame)) + analysis.headline;
}

std::string scope_of(const Analysis& analysis) {
  std::set<std::pair<std::string, std::string>> used;
  for (const EntitySummary& summary : analysis.entities) {
    if (summary.entity.kind == EntityKind::gpu && summary.used) {
      used.emplace(summary.entity.host, summary.entity.name);
    }
  }
  std::vector parts{rough_duration(analysis.seconds)};
  if (is_known(analysis.start)) {
    parts.front() += " from " + rfc3339(analysis.start);
  }
  if (analysis.profile && analysis.entities.empty()) {
    parts = {scope_of(*analysis.profile)};
  }
  if (analysis.report.hosts.size() > 1) {
    parts.push_back(counted(static_cast<double>(analysis.report.hosts.size()), "host"));
  }
  if (is_known(analysis.utilization)) {
    parts.push_back(fmt::format("{} at {:.0f}% utilisation", counted(static_cast<double>(used.size()), "GPU"),
                                analysis.utilization));
  }
  if (is_known(analysis.steps_per_second)) {
    parts.push_back(figure(analysis.steps_per_second) + " steps a second");
  }
  if (analysis.exit_status.value_or(0) != 0) {
    parts.push_back(fmt::format("exit status {}", analysis.exit_status.value_or(0)));
  }
  return join(parts, ", ");
}

Statements statements_on(const Cause& cause, bool in_full) {
  constexpr size_t kMostAdvice = 3;
  Statements statements;
  std::vector<std::string> steps;
  for (const TreeStep& step : cause.path) {
    if (!step.measured.empty()) {
      steps.push_back(describe_tree_step(step));
    } else if (in_full) {
      steps.push_back(step.question + "? not recorded");
    }
  }
  statements.emplace_back("Path", join(steps, " > "));
  std::string label = cause.blame == Blame::nobody ? "Advice" : "Fix";
  for (size_t at = 0; at < cause.advice.size() && (in_full || at < kMostAdvice); ++at) {
    statements.emplace_back(std::exchange(label, ""), cause.advice[at]);
  }
  if (is_known(cause.gain())) {
    statements.emplace_back("Gain", fmt::format("At most {:.1f} times as fast: an upper bound, reached only if the "
                                                "{:.0f}% of the time lost here is all won back.",
                                                cause.gain(), 100 * cause.lost));
  }
  statements.emplace_back("Next", cause.next_command);
  std::erase_if(statements, [](const auto& statement) { return statement.second.empty(); });
  return statements;
}

Statements statements_on(const Analysis& analysis) {
  Statements statements;
  if (!analysis.entities.empty()) {
    statements.emplace_back("Time", describe_time(analysis));
  }
  if (analysis.cost) {
    statements.emplace_back("Cost", describe_cost(*analysis.cost));
    statements.emplace_back("Jobs", describe_rows(analysis.cost, 0));
    statements.emplace_back("Users", describe_rows(analysis.cost, 1));
  }
  if (analysis.profile) {
    std::ranges::move(statements_on(*analysis.profile), std::back_inserter(statements));
  }
  for (std::string& sentence : describe_servers(analysis.report)) {
    statements.emplace_back("Server", std::move(sentence));
  }
  if (!analysis.to_record.empty()) {
    statements.emplace_back("More", "To know more, record " + join(analysis.to_record, "; and ") + ".");
  }
  for (const std::string& note : analysis.notes) {
    statements.emplace_back("Note", note);
  }
  for (const Input& input : analysis.report.inputs) {
    if (const std::string shortfall = describe_unread_part(input); !shortfall.empty()) {
      statements.emplace_back("Note", fmt::format("{}: {}", input.path, shortfall));
    }
  }
  std::erase_if(statements, [](const auto& statement) { return statement.second.empty(); });
  return statements;
}

std::array<std::string, 4> Change::cells() const {
  return {label, format_changed_value(before, unit), format_changed_value(after, unit), format_difference(*this)};
}

std::vector<Change> changes_between(const Analysis& before, const Analysis& after) {
  std::vector<Change> changes;
  const auto add = [&](std::string key, std::string label, std::string_view unit, auto value_of) {
    Change change{std::move(key), std::move(label), value_of(before), value_of(after), unit};
    if (is_known(change.before) || is_known(change.after)) {
      changes.push_back(std::move(change));
    }
  };
  const auto cost = [](double Cost::* member) {
    return [member](const Analysis& one) {
      if (!one.cost) {
        return kUnknown;
      }
      return (*one.cost).*member;
    };
  };
  add("seconds", "Time", "s", std::mem_fn(&Analysis::seconds));
  add("steps_per_second", "Steps a second", "", std::mem_fn(&Analysis::steps_per_second));
  add("utilization", "Utilisation", "%", std::mem_fn(&Analysis::utilization));
  std::map<FindingId, double> causes = shares_of(before);
  causes.merge(shares_of(after));
  // Traces have findings only for large losses, so their own rows below tell more.
  if ((before.profile && before.entities.empty()) || (after.profile && after.entities.empty())) {
    causes.clear();
  }
  for (const auto& entry : causes) {
    const std::string name(info(entry.first).name);
    add(name, name, "share", [&](const Analysis& one) {
      if (one.judged_seconds > 0) {
        return shares_of(one)[entry.first];
      }
      return kUnknown;
    });
  }
  std::ranges::move(changes_between(before.profile.get(), after.profile.get()), std::back_inserter(changes));
  add("gpu_hours", "GPU-hours", "", cost(&Cost::gpu_hours));
  add("kilowatt_hours", "kWh", "", cost(&Cost::kilowatt_hours));
  add("spent", "Spent", "$", cost(&Cost::spent));
  add("wasted", "Wasted", "$", cost(&Cost::wasted));
  add("spent_per_million_steps", "Cost of a million steps", "$", [&](const Analysis& one) {
    const double on_jobs = cost(&Cost::spent)(one) - cost(&Cost::free)(one);
    return 1e6 * on_jobs / cost(&Cost::covered_seconds)(one) / one.steps_per_second;
  });
  add("monthly_wasted", "Wasted a month at this rate", "$", cost(&Cost::monthly_wasted));
  return changes;
}

bool have_step_rates(const Analysis& before, const Analysis& after) {
  return is_known(after.steps_per_second / before.steps_per_second);
}

double speedup(const Analysis& before, const Analysis& after) {
  if (have_step_rates(before, after)) {
    return after.steps_per_second / before.steps_per_second;
  }
  if (before.exit_status == 0 && after.exit_status == 0 && after.seconds > 0) {
    return before.seconds / after.seconds;
  }
  return kUnknown;
}

std::string comparison_line(const Analysis& before, const Analysis& after) {
  const double ratio = speedup(before, after);
  if (!is_known(ratio) && before.profile && after.profile) {
    return "The speeds cannot be compared, as the traces do not both mark their steps. Give torch.profiler a schedule, "
           "and call its step().";
  }
  if (!is_known(ratio)) {
    return "The speeds cannot be compared, since utilisation does not measure speed. Record both runs with "
           "gpusleuth run --progress-regex.";
  }
  if (!have_step_rates(before, after)) {
    return describe_durations(before, after);
  }
  if (std::abs(ratio - 1) < 0.02) {
    return "The second is as fast as the first, in steps a second.";
  }
  return fmt::format("The second is {:.2f} times as fast as the first, in steps a second.", ratio);
}

}  // namespace gpusleuth
