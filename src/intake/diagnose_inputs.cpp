#include "intake/diagnose_inputs.hpp"

#include "base/text.hpp"
#include "formats/joblog/stack_lines.hpp"
#include "formats/paste/shell_lines.hpp"
#include "model/findings/finding_json.hpp"
#include "model/readings/chart_data.hpp"
#include "store/recording/recording.hpp"

namespace gpusleuth {
namespace {

void add_recorded_notes(const SeriesInputs& series, Analysis& analysis) {
  std::ranges::move(series.notes(), std::back_inserter(analysis.notes));
  std::map<std::string, std::string> recorded = series.recorded_notes();
  // Several jobs have no common speed.
  if (series.holds_several_jobs()) {
    analysis.steps = analysis.steps_per_second = kUnknown;
  }
  analysis.command = recorded["command"];
  analysis.exit_status = parse_number<int>(recorded["exit_status"]);
  for (const std::string_view note : split_lines(recorded["notes"])) {
    analysis.notes.emplace_back(note);
  }
}

// What `run` found at a job's end. The stacks of several nodes are judged anew, since together they show more.
void add_recorded_job_ends(const SeriesInputs& series, std::vector<Facts>& hosts, Diagnoser& diagnoser) {
  if (series.settings().until) {
    return;
  }
  for (const auto& [host, text] : series.notes_by_host(kJobFindingsNote)) {
    diagnoser.set_job_findings(host, read_findings(text).value_or(std::vector<Finding>()));
  }
  std::map<std::string, std::string> stacks = series.notes_by_host(kStacksNote);
  std::erase_if(stacks, [](const auto& entry) { return entry.second.empty(); });
  if (stacks.size() < 2) {
    return;
  }
  for (const auto& [host, text] : stacks) {
    auto facts = std::ranges::find(hosts, host, &Facts::host);
    if (facts == hosts.end()) {
      facts = hosts.insert(facts, {.host = host});
    }
    for (const std::string_view line : split_lines(text)) {
      if (auto report = parse_stack_line(line)) {
        report->from.source = host;
        facts->jobs.stack_reports.push_back(std::make_shared<const StackReport>(std::move(*report)));
      }
    }
  }
}

}  // namespace

void share_host_name(Intake& intake) {
  if (const std::set<std::string> names = intake.named_hosts(); names.size() == 1) {
    intake.series().set_default_host(*names.begin());
  }
}

void match_hosts(std::vector<Facts>& hosts, const std::set<std::string>& hosts_with_readings) {
  std::multimap<std::string, std::string_view> by_short_name;
  for (const std::string& name : hosts_with_readings) {
    by_short_name.emplace(paste::short_host_name(name), name);
  }
  for (Facts& facts : hosts) {
    const bool are_alone = hosts.size() == 1 && hosts_with_readings.size() == 1;
    if (are_alone && (facts.host.empty() || hosts_with_readings.contains(""))) {
      facts.host = *hosts_with_readings.begin();
    } else if (by_short_name.count(facts.host) == 1) {
      facts.host = by_short_name.find(facts.host)->second;
    }
  }
}

bool is_understood(std::span<const Input> inputs) {
  return std::ranges::any_of(inputs, [](const Input& input) { return !input.formats.empty(); });
}

Result<Analysis> diagnose_inputs(Intake& intake, const DiagnosisOptions& options) {
  SeriesInputs& series = intake.series();
  std::optional<Diagnoser> diagnoser;
  ChartDataBuilder charts;
  const auto start = [&] {
    charts = {};
    diagnoser.emplace(Diagnoser::Settings{options.source, options.prices, {}, series.is_dated(), series.is_timed()},
                      options.ignored);
  };
  const PointSink sink = [&](const Point& point) {
    diagnoser->observe(point);
    if (options.with_charts) {
      charts.observe(point);
    }
  };
  share_host_name(intake);
  if (const Status played = series.play(start, sink); !played) {
    return fail(played.error());
  }
  auto contents = intake.finish();
  if (!contents) {
    return fail(contents.error());
  }
  const bool is_ours = std::ranges::all_of(contents->inputs, [](const Input& input) {
    return input.formats == std::vector<std::string>{"gpusleuth-recording"};
  });
  match_hosts(contents->hosts, diagnoser->hosts_with_readings());
  add_recorded_job_ends(series, contents->hosts, *diagnoser);
  for (auto& [host, profiles] : series.profiles_by_host()) {
    diagnoser->set_job_profiles(host, std::move(profiles));
  }
  for (Facts& facts : contents->hosts) {
    if (options.amend_facts) {
      options.amend_facts(facts);
    }
    diagnoser->set_facts(std::move(facts));
  }
  for (auto& [host, report] : contents->agent_reports) {
    diagnoser->set_agent_report(host, std::move(report));
  }
  diagnoser->set_inputs(std::move(contents->inputs));
  Analysis analysis = std::move(*diagnoser).conclude_finally();
  if (options.with_charts) {
    analysis.timeline = std::make_shared<const ChartData>(charts.make(is_ours));
  }
  add_recorded_notes(series, analysis);
  if (!is_understood(analysis.report.inputs)) {
    analysis.headline = "this is not output that gpusleuth knows";
    analysis.to_record.clear();
  }
  return analysis;
}

}  // namespace gpusleuth
