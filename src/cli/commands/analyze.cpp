// The commands `analyze` and `compare`. The second analyses two inputs, and shows them side by side.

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
#include "outputs/reports/report_phrases.hpp"
#include "store/state_folder.hpp"

namespace gpusleuth {
namespace {

// clang-format off
constexpr Flag kWorkloadFlag{"workload", "", "", "NAME", "Treat all GPUs that have no job name in the input as one job of this name, so that they are compared with each other"};

constexpr auto kAnalyzeOwnFlags = std::to_array<Flag>({
    kJsonFlag,
    kReportFlag,
    kAnalysisVerboseFlag,
    kPriceFlag,
    {"since", "", "", "TIME", "Start at this time, such as 2h or 3d ago, or 2025-07-14T08:00. Without a file, read the agent's history"},
    kUntilFlag,
    kWorkloadFlag,
    {"job", "", "", "NAME", "Analyse only this Slurm job, pod or container. It is looked up in the agent's history, in history files that you name, or in Prometheus"},
    {"host", "", "", "NAME", "With --prometheus: analyse only this node"},
    {"shift", "", "", "FILE=SPAN", "Shift a log's timestamps, such as sar.txt=-2h for a log from another time zone; may be repeated", Flag::Use::works, "", true},
    {"export", "", "", "FILE", "Instead of a report, write the readings to this new CSV file, or to standard output with -"},
    kRecordFlag,
    kDataDirFlag,
    kRootFlag,
});
constexpr auto kAnalyzeFlags = join_flags(kAnalyzeOwnFlags, kPrometheusFlags, kExportFlags, kTrackerFlags);
// clang-format on

constexpr std::array kCompareFlags{kJsonFlag, kReportFlag, kPriceFlag, kWorkloadFlag};

constexpr std::string_view kAnalyzeFooter =
    R"(It reads these inputs, and recognises each by its content:
recordings of gpusleuth run; the output of sar, iostat -x, lsblk, dcgmi dmon and nvidia-smi (dmon, pmon, CSV);
CSV tables of DCGM fields; traces of the PyTorch profiler and Nsight Systems;
and everything that doctor reads, such as a kernel log.

Examples:
  gpusleuth analyze job.db
  gpusleuth analyze --since 2h                    this node, from the agent's history
  gpusleuth analyze --job 4711                    one job on this node, from the agent's history
  gpusleuth analyze gpu.csv sar.txt lsblk.txt     logs of one node, joined by time
  gpusleuth analyze traces/                       one trace for each rank, as one job
  gpusleuth analyze traces/ --report t.html       with a flame graph and a timeline
  gpusleuth analyze --prometheus http://prom:9090 --job 4711 --since 2d
  gpusleuth analyze job.db --export job.csv)";

constexpr std::string_view kCompareFooter =
    R"(Speed is compared in steps a second, so record both runs with gpusleuth run --progress-regex.
Without steps, only their durations can be compared.

Examples:
  gpusleuth compare before.db after.db                          two recordings of gpusleuth run -o
  gpusleuth compare before.db after.db --report change.html     with the charts of both
  gpusleuth compare monday/ tuesday/ --price 2.50               two folders of logs)";

Result<std::map<std::string, double>> parse_shifts(std::string_view text) {
  std::map<std::string, double> shifts;
  for (const std::string_view entry : split(text, ',')) {
    const auto [file, span] = cut(entry, "=");
    std::string_view amount = span;
    if (span.starts_with('-') || span.starts_with('+')) {
      amount.remove_prefix(1);
    }
    const auto length = parse_duration(amount, 1s);
    if (!length || span.empty()) {
      return fail("'{}' is not a file and a shift, such as sar.txt=-2h", entry);
    }
    const double sign = span.starts_with('-') ? -1 : 1;
    shifts[std::string(file)] = sign * to_seconds(*length);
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
    return fail("--prometheus cannot be combined with files");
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
  DiagnosisOptions wanted{.source = "readings", .with_charts = with_charts};
  if (paths.size() == 1) {
    wanted.source = paths.front();
  } else if (options.contains("prometheus")) {
    wanted.source = "Prometheus";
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

// The table may go to standard output, so warnings about skipped input go to standard error.
Result<int> export_readings(Intake& intake, const std::string& path) {
  SeriesInputs& series = intake.series();
  share_host_name(intake);
  const auto columns = find_export_columns(series);
  const auto contents = columns.and_then([&](const ExportColumns& /*found*/) { return intake.finish(); });
  if (!contents) {
    return fail(contents.error());
  }
  for (const Input& input : contents->inputs) {
    if (const std::string shortfall = describe_unread_part(input); !shortfall.empty()) {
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

// Replays the readings into the recording and the trackers that the flags ask for, if any.
Status send_to_sinks(const Options& options, SeriesInputs& inputs, const Analysis& analysis) {
  constexpr double kMostTrackerPoints = 1000;
  std::string host;
  if (!analysis.report.hosts.empty()) {
    host = analysis.report.hosts.front().facts.host;
  }
  ReadingSinks sinks(options, analysis.command, host, std::max(analysis.seconds / kMostTrackerPoints, 1.0), false);
  if (sinks.empty()) {
    return {};
  }
  if (Status played = inputs.play([] {}, [&](const Point& point) { sinks.observe(point); }); !played) {
    return played;
  }
  if (!sinks.close(analysis)) {
    return fail("not all readings were passed on");
  }
  return {};
}

Result<int> run_analyze(const Invocation& call) {
  for (const auto check : {ReadingSinks::check, check_export_flags}) {
    if (const Status valid = check(call.options); !valid) {
      return fail(valid.error());
    }
  }
  const auto output = read_report_options(call.options);
  if (!output) {
    return fail(output.error());
  }

  auto progress = std::make_unique<ProgressLine>();
  auto inputs = open_inputs(call.options, call.operands, *progress);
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

  // The report is printed even if one of the other outputs fails.
  const Status passed = send_to_sinks(call.options, inputs->series(), *analysis);
  const Status exported = write_exports(call.options, *analysis);
  progress.reset();
  const Status published = publish(*output, renderers_for(*analysis));
  for (const Status& status : {published, passed, exported}) {
    if (!status) {
      return fail(status.error());
    }
  }

  const Report& report = analysis->report;
  const bool was_all_dropped = report.hosts.empty() && std::ranges::any_of(report.inputs, &Input::is_incomplete);
  if (!is_understood(report.inputs) || was_all_dropped) {
    return kExitError;
  }
  return 0;
}

Result<int> run_compare(const Invocation& call) {
  const auto output = read_report_options(call.options);
  if (!output) {
    return fail(output.error());
  }
  if (call.operands.size() != 2) {
    return fail("compare takes two recordings, logs or folders of logs, as in gpusleuth compare before.db after.db");
  }
  std::vector<Analysis> both;
  for (const std::string& path : call.operands) {
    ProgressLine progress;
    auto inputs = open_inputs(call.options, {path}, progress);
    if (!inputs) {
      return fail(inputs.error());
    }
    auto analysis = analyse(call.options, *inputs, {&path, 1}, output->has_charts());
    if (!analysis) {
      return fail(analysis.error());
    }
    if (!is_understood(analysis->report.inputs)) {
      return fail("{} is not output that gpusleuth knows", path);
    }
    both.push_back(std::move(*analysis));
  }
  const ReportRenderers renderers{[&](const TextStyle& style) { return comparison_as_text(both[0], both[1], style); },
                                  [&] { return comparison_as_json(both[0], both[1]); },
                                  [&] { return comparison_as_markdown(both[0], both[1]); },
                                  [&] { return comparison_with_views(both[0], both[1]); }};
  return publish(*output, renderers).map([] { return 0; });
}

}  // namespace

Command analyze_command() {
  return {"analyze",      "Explains why a job was slow, from a recording, the agent's history or other tools' logs",
          kAnalyzeFooter, kAnalyzeFlags,
          run_analyze,    "Files or folders, which may be gzipped, or - for standard input"};
}

Command compare_command() {
  return {"compare",      "Compares two runs of a job, such as before and after a change",
          kCompareFooter, kCompareFlags,
          run_compare,    "Two recordings, logs or folders of logs: first the earlier run, then the later one"};
}

}  // namespace gpusleuth
