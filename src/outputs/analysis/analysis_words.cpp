#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "outputs/analysis/analysis_report.hpp"
#include "outputs/analysis/profile_words.hpp"
#include "outputs/cost/cost_report.hpp"
#include "outputs/reports/report_words.hpp"
#include "outputs/reports/server_report.hpp"

namespace gpusleuth {
namespace {

// Three digits or more, and no exponent.
std::string figure(double value) {
  const int decimals =
      value == 0 || value >= 100 ? 0 : std::min(2 - static_cast<int>(std::floor(std::log10(value))), 4);
  return fmt::format("{:.{}f}", value, std::max(decimals, 0));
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

// Empty where the rows would only repeat the total.
std::string describe_rows(const std::optional<Cost>& cost, size_t group) {
  constexpr size_t kMostNamed = 5;
  if (!cost || cost->groups.at(group).size() < 2 || cost->groups.at(group).front().kind != CostRow::Kind::named) {
    return "";
  }
  std::vector<std::string> parts;
  for (const CostRow& row : first_rows(cost->groups.at(group), kMostNamed)) {
    const bool is_priced = is_known(row.spent);
    const std::string all = is_priced ? dollars(row.spent) : figure(row.gpu_hours) + " GPU-hours";
    const std::string wasted = is_priced ? dollars(row.wasted) : figure(row.wasted_gpu_hours);
    parts.push_back(row.kind == CostRow::Kind::free ? fmt::format("free GPUs cost {}", all)
                                                    : fmt::format("{} wasted {} of {}", row.name, wasted, all));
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
    parts.insert(parts.end(), share >= 0.005 ? 1 : 0, fmt::format("{:.0f}% {}", 100 * share, short_name(id)));
  }
  return join(parts, ", ") +
         (analysis.startup_share >= 0.02 && !parts.empty()
              ? fmt::format("; start and end, {:.0f}% of the whole, are left out", 100 * analysis.startup_share)
              : "");
}

}  // namespace

std::string dollars(double amount) {
  if (amount > 0 && amount < 0.1) {
    return fmt::format("${:.4f}", amount);
  }
  return fmt::format("${:.{}f}", amount, amount < 100 ? 2 : 0);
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
  std::vector parts{rough_duration(analysis.seconds) +
                    (is_known(analysis.start) ? " from " + rfc3339(analysis.start) : "")};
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
    if (step.measured.empty()) {
      steps.insert(steps.end(), in_full ? 1 : 0, step.question + "? not recorded");
    } else {
      const bool is_fact = step.measured == "yes" || step.measured == "no";
      steps.push_back(fmt::format("{}? {}{}", step.question, step.yes ? "YES" : "no",
                                  is_fact ? "" : fmt::format(" ({})", step.measured)));
    }
  }
  statements.emplace_back("Path", join(steps, " > "));
  for (size_t at = 0; at < cause.advice.size() && (in_full || at < kMostAdvice); ++at) {
    statements.emplace_back(at > 0 ? "" : (cause.blame == Blame::nobody ? "Advice" : "Fix"), cause.advice[at]);
  }
  if (is_known(cause.gain())) {
    statements.emplace_back(
        "Gain", fmt::format("At most {:.1f} times as fast: an upper bound, from the {:.0f}% of the time that it loses.",
                            cause.gain(), 100 * cause.lost));
  }
  statements.emplace_back("Next", cause.next_look);
  std::erase_if(statements, [](const auto& statement) { return statement.second.empty(); });
  return statements;
}

Statements statements_on(const Analysis& analysis) {
  Statements statements{{"Time", analysis.entities.empty() ? "" : describe_time(analysis)},
                        {"Cost", analysis.cost ? describe_cost(*analysis.cost) : ""},
                        {"Jobs", describe_rows(analysis.cost, 0)},
                        {"Users", describe_rows(analysis.cost, 1)}};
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
    const std::string shortfall = shortfall_of(input);
    statements.emplace_back("Note", shortfall.empty() ? "" : fmt::format("{}: {}", input.path, shortfall));
  }
  std::erase_if(statements, [](const auto& statement) { return statement.second.empty(); });
  return statements;
}

std::array<std::string, 4> Change::in_words() const {
  const auto one = [&](double value) -> std::string {
    if (!is_known(value)) {
      return "-";
    }
    if (unit == "share" || unit == "%") {
      return fmt::format("{:.0f}%", unit == "%" ? value : 100 * value);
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
  };
  std::string change;
  if (unit == "share" || unit == "%") {
    if (is_known(after - before)) {
      change = fmt::format("{:+.0f} points", std::round((after - before) * (unit == "%" ? 1 : 100)) + 0.0);
    } else {
      change = "";
    }
  } else if (before > 0 && is_known(after)) {
    change = fmt::format("{:+.0f}%", std::round(100 * ((after / before) - 1)) + 0.0);
  }
  return {label, one(before), one(after), change};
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
    return [member](const Analysis& one) { return one.cost ? (*one.cost).*member : kUnknown; };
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
    add(name, name, "share",
        [&](const Analysis& one) { return one.judged_seconds > 0 ? shares_of(one)[entry.first] : kUnknown; });
  }
  std::ranges::move(changes_between(before.profile.get(), after.profile.get()), std::back_inserter(changes));
  add("gpu_hours", "GPU-hours", "", cost(&Cost::gpu_hours));
  add("kilowatt_hours", "kWh", "", cost(&Cost::kilowatt_hours));
  add("spent", "Spent", "$", cost(&Cost::spent));
  add("wasted", "Wasted", "$", cost(&Cost::wasted));
  add("spent_per_million_steps", "A million steps", "$", [&](const Analysis& one) {
    const double on_jobs = cost(&Cost::spent)(one) - cost(&Cost::free)(one);
    return 1e6 * on_jobs / cost(&Cost::covered_seconds)(one) / one.steps_per_second;
  });
  add("monthly_wasted", "Wasted a month, at mean pace", "$", cost(&Cost::monthly_wasted));
  return changes;
}

double speedup(const Analysis& before, const Analysis& after) {
  if (const double ratio = after.steps_per_second / before.steps_per_second; is_known(ratio)) {
    return ratio;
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
    return "The speeds cannot be compared, as utilisation is no speed. Record both with --progress-regex, or to their "
           "end.";
  }
  const std::string_view measure = is_known(after.steps_per_second / before.steps_per_second)
                                       ? "by steps a second"
                                       : "by its time, if both did the same work";
  if (std::abs(ratio - 1) < 0.02) {
    return fmt::format("The second is as fast as the first, {}.", measure);
  }
  return fmt::format("The second is {:.2f} times as fast as the first, {}.", ratio, measure);
}

}  // namespace gpusleuth
