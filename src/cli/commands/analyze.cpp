// analyze, and compare, which is two of them.

#include <cstdio>

#include "base/files.hpp"
#include "base/log.hpp"
#include "cli/flags/analysis_flags.hpp"
#include "cli/flags/examination_flags.hpp"
#include "cli/flags/export_flags.hpp"
#include "cli/flags/option_reader.hpp"
#include "cli/flags/prometheus_flags.hpp"
#include "cli/profile_pages.hpp"
#include "cli/progress_line.hpp"
#include "intake/diagnose_inputs.hpp"
#include "intake/job_source.hpp"
#include "intake/series_export.hpp"
#include "outputs/analysis/analysis_report.hpp"
#include "outputs/reports/report_words.hpp"
#include "store/state_folder.hpp"

namespace gpusleuth {
namespace {

// clang-format off
constexpr Flag kWorkloadFlag{"workload", "", "", "NAME", "Take the GPUs whose job the input does not name as one job, so that they are compared"};

constexpr auto kAnalyzeFlags = std::to_array<Flag>({
    kJsonFlag,
    kReportFlag,
    kAnalysisVerboseFlag,
    kPriceFlag,
    {"since", "", "", "TIME", "From this time: 2h, 3d, or 2025-07-14T08:00. With no file, the agent's history is read"},
    {"until", "", "", "TIME", "Up to this time"},
    kWorkloadFlag,
    kPrometheusFlag,
    {"host", "", "", "NAME", "With --prometheus: this node"},
    {"job", "", "", "NAME", "Only this Slurm job, pod or container, from the agent's history, copies of histories, or --prometheus"},
    kSelectFlag,
    kStepFlag,
    kHostLabelFlag,
    kJobLabelFlag,
    kTokenFileFlag,
    kHeaderFlag,
    kCaFileFlag,
    {"shift", "", "", "FILE=SPAN", "Move a log's times, as sar.txt=-2h for another zone; may repeat", Flag::Use::works, "", true},
    {"export", "", "", "FILE", "Write the readings to this new CSV file, or - for standard output, in place of a report"},
    kFoldedFlag,
    kSpeedscopeFlag,
    kPerfettoFlag,
    kRecordFlag,
    kTensorboardFlag,
    kMlflowFlag,
    kMlflowRunFlag,
    kMlflowExperimentFlag,
    kDataDirFlag,
    kRootFlag,
});
// clang-format on

constexpr std::array kCompareFlags{kJsonFlag, kReportFlag, kPriceFlag, kWorkloadFlag};

constexpr std::string_view kAnalyzeFooter =
    R"(It reads recordings; sar, iostat -x and lsblk; dcgmi dmon; nvidia-smi dmon, pmon and query CSV; CSV tables of DCGM fields;
traces of the PyTorch profiler and Nsight Systems; and all that doctor reads, such as a kernel log.

Examples:
  gpusleuth analyze job.db
  gpusleuth analyze --since 2h                    this node, from the agent's history
  gpusleuth analyze --job 4711                    one job on this node, from the same
  gpusleuth analyze gpu.csv sar.txt lsblk.txt     logs of one node, joined by time
  gpusleuth analyze traces/                       one trace for each rank, as one job
  gpusleuth analyze traces/ --report t.html       with a flame graph and a timeline
  gpusleuth analyze --prometheus http://prom:9090 --job 4711 --since 2d
  gpusleuth analyze job.db --export job.csv)";

constexpr std::string_view kCompareFooter =
    R"(Speed is compared by steps a second, or else by the time of two jobs that both ended well.

Examples:
  gpusleuth compare before.db after.db                          two recordings of gpusleuth run -o
  gpusleuth compare before.db after.db --report change.html     with the charts of both
  gpusleuth compare monday/ tuesday/ --price 2.50               two folders of logs)";

Result<std::map<std::string, double>> parse_shifts(std::string_view text) {
  std::map<std::string, double> shifts;
  for (const std::string_view entry : split(text, ',')) {
    const auto [file, span] = cut(entry, "=");
    const bool signed_span = span.starts_with('-') || span.starts_with('+');
    const auto length = parse_duration(span.substr(signed_span ? 1 : 0), 1s);
    if (!length || span.empty()) {
      return fail("'{}' is not like sar.txt=-2h", entry);
    }
    shifts[std::string(file)] = to_seconds(*length) * (span.starts_with('-') ? -1 : 1);
  }
  return shifts;
}

Result<Intake> open_prometheus(const Options& options, const std::string& workload, ProgressLine& progress) {
  return read_prometheus_settings(options).map([&](gather::PrometheusSettings settings) {
    settings.only_host = option_text(options, "host");
    settings.only_job = option_text(options, "job");
    settings.on_progress = [&](double share) { progress.show(share); };
    Intake intake({.series = {.workload = workload}});
    intake.add_source(gather::open_prometheus(std::move(settings)));
    return intake;
  });
}

Result<Intake> open_job(const std::vector<std::string>& histories, const std::string& job,
                        const SeriesInputs::Settings& settings) {
  Intake intake({settings});
  for (const std::string& path : histories) {
    const auto source = open_job_source(path, job, settings.since, settings.until);
    if (!source) {
      return fail_at("--job reads agents' histories", source.error());
    }
    if (*source) {
      intake.add_source(*source);
    }
  }
  if (intake.series().empty()) {
    return fail(
        "no GPU worked for the job '{}' in {}. A history holds only its own node, and only the jobs that had a "
        "process on a GPU while the agent ran",
        job, join(histories, ", "));
  }
  return intake;
}

Result<Intake> open_inputs(const Options& options, std::vector<std::string> paths, ProgressLine& progress) {
  SeriesInputs::Settings settings{.workload = option_text(options, "workload"),
                                  .on_progress = [&](double share) { progress.show(share); }};
  if (options.contains("prometheus")) {
    if (paths.empty()) {
      return open_prometheus(options, settings.workload, progress);
    }
    return fail("--prometheus takes no files beside it");
  }
  if (const Status fits =
          refuse_without(options, "host select step host-label job-label token-file header ca-file", "--prometheus");
      !fits) {
    return fail(fits.error());
  }
  std::string root = "/";
  OptionReader reader(options);
  reader.read("since", settings.since, parse_since);
  reader.read("until", settings.until, parse_since);
  reader.read("shift", settings.shifts, parse_shifts);
  reader.read("root", root, parse_root);
  if (!reader.status()) {
    return fail(reader.status().error());
  }
  if (paths.empty() && !settings.since && !options.contains("job")) {
    return fail("name a recording or a log, or pass --since 2h or --job ID for the agent's history");
  }
  if (paths.empty()) {
    paths = {StateFolder(option_text(options, "data-dir"), Folder(root)).history_to_read()};
    if (access(paths.front().c_str(), F_OK) != 0) {
      return fail("there is no history at {}; gpusleuth serve keeps it, under its --data-dir", paths.front());
    }
  }
  if (options.contains("job")) {
    return open_job(paths, option_text(options, "job"), settings);
  }
  return Intake::open(paths, {.series = std::move(settings), .on_progress = [&](const Intake::Progress& file) {
                                progress.show_file(file.name, file.bytes, file.share);
                              }});
}

Result<Analysis> analyse(const Options& options, Intake& intake, std::span<const std::string> paths, bool with_charts) {
  DiagnosisOptions wanted{.source = options.contains("prometheus") ? "Prometheus" : "readings",
                          .with_charts = with_charts};
  if (paths.size() == 1) {
    wanted.source = paths.front();
  }
  OptionReader reader(options);
  reader.read("price", wanted.prices, parse_prices);
  auto analysis = reader.status().and_then([&] { return diagnose_inputs(intake, wanted); });
  if (analysis && options.contains("job")) {
    analysis->notes.emplace_back(
        "this judges the readings, which do not show how the job ended; if it failed, pass its output to gpusleuth "
        "doctor");
  }
  return analysis;
}

// The table may go to standard output, so what was dropped is told on standard error.
Result<int> export_readings(Intake& intake, const std::string& path) {
  SeriesInputs& series = intake.series();
  share_host_name(intake);
  const auto columns = find_export_columns(series);
  const auto contents = columns.and_then([&](const ExportColumns& /*found*/) { return intake.finish(); });
  if (!contents) {
    return fail(contents.error());
  }
  for (const Input& input : contents->inputs) {
    if (const std::string shortfall = shortfall_of(input); !shortfall.empty()) {
      log::warning("{}: {}", input.path, shortfall);
    }
  }
  for (const std::string& note : series.notes()) {
    log::warning("{}", note);
  }
  if (!contents->hosts.empty()) {
    log::warning("A table holds only readings over time, so the other output is left out.");
  }
  if (columns->signals.empty()) {
    return fail("--export: the input holds no readings over time");
  }
  return export_table(series, *columns, path).map([] { return 0; });
}

Status pass_on(const Options& options, SeriesInputs& inputs, const Analysis& analysis) {
  constexpr double kMostTrackerPoints = 1000;
  const std::string host = analysis.report.hosts.empty() ? "" : analysis.report.hosts.front().facts.host;
  Outlets outlets(options, analysis.command, host, std::max(analysis.seconds / kMostTrackerPoints, 1.0), false);
  if (outlets.empty()) {
    return {};
  }
  return inputs.play([] {}, [&](const Point& point) { outlets.observe(point); }).and_then([&]() -> Status {
    if (outlets.close(analysis)) {
      return Status();
    }
    return fail("not all readings were passed on");
  });
}

Result<int> run_analyze(const Invocation& call) {
  auto progress = std::make_unique<ProgressLine>();
  const auto output =
      Outlets::check(call.options).and_then([&] { return check_export_flags(call.options); }).and_then([&] {
        return read_report_options(call.options);
      });
  auto inputs = output.and_then(
      [&](const ReportOptions& /*valid*/) { return open_inputs(call.options, call.operands, *progress); });
  if (!inputs) {
    return fail(inputs.error());
  }
  if (const std::string path = option_text(call.options, "export"); !path.empty()) {
    return export_readings(*inputs, path);
  }
  const auto analysis = analyse(call.options, *inputs, call.operands, output->has_charts());
  if (!analysis) {
    return fail(analysis.error());
  }
  Status passed = pass_on(call.options, inputs->series(), *analysis);
  Status exported = write_exports(call.options, *analysis);
  progress.reset();
  return publish(*output, forms_of(*analysis))
      .and_then([&] { return passed; })
      .and_then([&] { return exported; })
      .map([&] {
        const Report& judged = analysis->report;
        const bool was_all_dropped = judged.hosts.empty() && std::ranges::any_of(judged.inputs, &Input::is_incomplete);
        if (is_understood(judged.inputs) && !was_all_dropped) {
          return 0;
        }
        return kExitError;
      });
}

Result<int> run_compare(const Invocation& call) {
  const auto output = read_report_options(call.options);
  if (!output || call.operands.size() != 2) {
    if (output) {
      return fail("compare takes two recordings, logs or folders of logs: before, and after");
    }
    return fail(output.error());
  }
  std::vector<Analysis> both;
  for (const std::string& path : call.operands) {
    ProgressLine progress;
    auto inputs = open_inputs(call.options, {path}, progress);
    auto analysis = inputs ? analyse(call.options, *inputs, {&path, 1}, output->has_charts()) : fail(inputs.error());
    if (!analysis || !is_understood(analysis->report.inputs)) {
      if (analysis) {
        return fail("{} is not output that gpusleuth knows", path);
      }
      return fail(analysis.error());
    }
    both.push_back(std::move(*analysis));
  }
  const ReportForms forms{[&](const TextStyle& style) { return comparison_as_text(both[0], both[1], style); },
                          [&] { return comparison_as_json(both[0], both[1]); },
                          [&] { return comparison_as_markdown(both[0], both[1]); },
                          [&] { return comparison_with_views(both[0], both[1]); }};
  return publish(*output, forms).map([] { return 0; });
}

}  // namespace

Command analyze_command() {
  return {"analyze",      "Says why a job was slow, from a recording, the agent's history or other tools' logs",
          kAnalyzeFooter, kAnalyzeFlags,
          run_analyze,    "Files, folders, gzip, or - for standard input"};
}

Command compare_command() {
  return {"compare",      "Shows two recordings or logs as before and after",
          kCompareFooter, kCompareFlags,
          run_compare,    "Before, and after"};
}

}  // namespace gpusleuth
