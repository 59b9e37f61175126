#include <cstdio>

#include "agent/jobs/job_watch.hpp"
#include "agent/jobs/timeline_folder.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/strings/secrets.hpp"
#include "cli/flags/analysis_flags.hpp"
#include "cli/flags/examination_flags.hpp"
#include "cli/flags/export_flags.hpp"
#include "cli/flags/option_reader.hpp"
#include "cli/output_guard.hpp"
#include "cli/task_files.hpp"
#include "diagnosis/diagnoser.hpp"
#include "formats/joblog/stack_lines.hpp"
#include "launch/client_commands.hpp"
#include "launch/inherited_state.hpp"
#include "model/findings/finding_json.hpp"
#include "model/readings/chart_data.hpp"
#include "store/recording/recorded_order.hpp"

namespace gpusleuth {
namespace {

// clang-format off
constexpr auto kRunOwnFlags = std::to_array<Flag>({
    {"pid", "", "", "PID", "Watch a job that is already running, with its children, until it ends or you press Ctrl-C"},
    {"duration", "", "", "DURATION", "Report after this time, and leave the job running"},
    {"interval", "", "", "DURATION", "The time between readings of the GPUs, from 100ms to 1s. Default: 1s"},
    {"progress-regex", "", "", "REGEX", "Count steps by this pattern in the job's output. If its first group is a number, that is the step's number; otherwise each match is one step"},
    {"hang-after", "", "", "DURATION", "Report a hang after this long without progress. Default: 100 s once the job makes steady steps, or 3 times its longest pause"},
    {"on-hang", "", "", "ACTION", "What to do about a hang: report it and leave the job alone (report, the default), or end the job with exit status 75 (kill)"},
    {"timeline", "", "", "", "After the warm-up, also record a few seconds of GPU kernels and copies, with the job's own PyTorch profiler"},
    {"timeline-on-request", "", "", "", "Record such a timeline only when gpusleuth timeline asks for one"},
    {"gpus", "", "", "LIST", "The job's GPUs, as indexes, UUIDs or all. Set it when the job starts through a client such as docker run. Default: the GPUs that its processes use"},
    {"name", "", "", "NAME", "The job's name in reports. Default: its script or program"},
    {"record", "o", "", "FILE", "Save the readings to this file, for analyze and compare. If job.db exists, the next free name is used, such as job.1.db"},
    {"report", "", "", "FILE", "Also write the report to a .html, .json or .md file, and update it every 10 s"},
    {"json", "", "", "", "Also print the report as JSON on standard output, after the job's own output"},
    kAnalysisVerboseFlag,
    kPriceFlag,
    kDcgmiProfilingFlag,
    kRootFlag,
});
constexpr auto kRunFlags = join_flags(kRunOwnFlags, kExportFlags, kTrackerFlags);
// clang-format on

constexpr std::string_view kRunFooter = R"(The verdict goes to standard error, and the exit status is the job's.

Examples:
  gpusleuth run -- python train.py
  gpusleuth run --progress-regex 'step (\d+)' -o before.db -- torchrun --nproc-per-node 8 train.py
  gpusleuth run --timeline --report job.html -- python train.py
  gpusleuth run --hang-after 5m --on-hang kill -- torchrun --nproc-per-node 8 train.py
  gpusleuth run --pid 4242 --duration 2m
  srun gpusleuth run -- torchrun --nnodes 4 ... train.py)";

struct RunRequest {
  JobWatchSettings watch;
  JobInspector::Settings inspection;
  ReportOptions output;
  Prices prices;
  bool takes_timeline_requests = false;
};

Result<Duration> parse_run_interval(std::string_view text) {
  auto interval = parse_seconds(text);
  if (!interval || (*interval >= kShortestInterval && *interval <= 1s)) {
    return interval;
  }
  return fail("'{}' is not between 100ms and 1s", text);
}

Result<Duration> parse_hang_limit(std::string_view text) {
  auto limit = parse_seconds(text);
  if (limit && *limit < 1s) {
    return fail("'{}' is less than 1s, and the job is checked only once a second", text);
  }
  return limit;
}

Result<std::vector<std::string>> parse_gpus(std::string_view text) {
  std::vector<std::string> names;
  for (const std::string_view name : split(text, ',')) {
    if (!parse_number<unsigned>(name) && name != "all" && !contains(name, "-")) {
      return fail("'{}' is not a list of indexes such as 0,1, of UUIDs, or all", text);
    }
    names.emplace_back(trim(name));
  }
  return names;
}

// Arguments can hold secrets, so only the script's name is kept.
std::string name_job(const std::vector<std::string>& command) {
  if (command.empty()) {
    return "job";
  }
  auto script = std::ranges::find_if(command, [](const std::string& word) {
    return (word.ends_with(".py") || word.ends_with(".sh")) && word.find_first_of(" =") == std::string::npos;
  });
  if (script == command.end()) {
    script = command.begin();
  }
  const std::string path = mask_secrets(*script);
  std::string name(cut(std::string_view(path).substr(path.rfind('/') + 1), " ").first);
  if (name.empty()) {
    return "job";
  }
  return name;
}

Result<RunRequest> read_run_request(const Options& options, const std::vector<std::string>& command) {
  RunRequest request{.watch = {.sampling = {.interval = 1s, .hang_timeout = 10s, .for_job = true},
                               .name = option_text(options, "name")}};
  JobWatchSettings& watch = request.watch;
  OptionReader reader(options);
  reader.read("root", watch.sampling.root, parse_root);
  reader.read("interval", watch.sampling.interval, parse_run_interval);
  reader.read("dcgmi-profiling", watch.sampling.dcgmi_profiling, parse_boolean);
  reader.read("duration", watch.duration, parse_seconds);
  reader.read("gpus", watch.gpus, parse_gpus);
  reader.read("price", request.prices, parse_prices);
  std::string on_hang;
  reader.read("hang-after", request.inspection.hang_after, parse_hang_limit);
  reader.read("timeline", request.inspection.profiling.wants_timeline, parse_boolean);
  reader.read("timeline-on-request", request.takes_timeline_requests, parse_boolean);
  reader.read("on-hang", on_hang, one_of("report kill"));
  request.inspection.kills_on_hang = on_hang == "kill";
  request.inspection.host = watch.sampling.hostname = host_name(watch.sampling.root);
  if (watch.name.empty()) {
    watch.name = name_job(command);
  }
  return reader.status()
      .and_then([&] { return ReadingSinks::check_trackers(options); })
      .and_then([&] { return check_export_flags(options); })
      .and_then([&] { return read_report_options(options); })
      .map([&](ReportOptions output) {
        request.output = std::move(output);
        return request;
      });
}

void record_job_end(const JobInspector& inspector, ReadingSinks& sinks) {
  sinks.note(kJobFindingsNote, write_findings(inspector.findings()));
  sinks.note(kStacksNote, write_stack_lines(inspector.stacks()));
}

// The text goes to standard error, since standard output is the job's.
void print_final_report(const ReportOptions& output, const Analysis& analysis) {
  const ReportRenderers renderers = renderers_for(analysis);
  (void)std::fputs(("\n" + renderers.text(terminal_style(STDERR_FILENO, output.verbose))).c_str(), stderr);
  if (output.json) {
    (void)write_standard_output(renderers.json());
  }
}

// The body of the watcher process: it feeds the job's readings to a Diagnoser until the job ends, and then reports.
void watch_and_report(const RunRequest& request, const Options& options, const JobLink& job,
                      KernelLogReader& kernel_log) {
  constexpr Duration kRefresh = 10s;
  const JobWatchSettings& watch = request.watch;
  Diagnoser diagnoser({.source = "readings", .prices = request.prices});
  ReadingSinks sinks(options, watch.name, watch.sampling.hostname, 1, true);
  sinks.note("command", watch.name);
  bool file_failed = false;
  const auto keep = [&](const Analysis& analysis) {
    if (const Status status = write_report_file(request.output, renderers_for(analysis));
        !status && !std::exchange(file_failed, true)) {
      log::warning("--report: {}", status.error().message);
    }
  };
  ChartDataBuilder charts;
  JobInspector::Settings inspection = request.inspection;
  inspection.profiling.record = [&](const StackRecord& record) { sinks.keep_stacks(record); };
  JobInspector inspector(inspection, job);
  const auto conclude = [&] {
    diagnoser.set_job_findings(watch.sampling.hostname, inspector.findings());
    diagnoser.set_job_profiles(watch.sampling.hostname, inspector.profiler().profiles());
    Analysis analysis = diagnoser.conclude();
    analysis.command = watch.name;
    analysis.timeline = std::make_shared<const ChartData>(charts.make(true));
    return analysis;
  };
  TimePoint next_refresh = Clock::now() + kRefresh;
  RecordedOrder order([&](const Point& point) {
    diagnoser.observe(point);
    if (request.output.has_charts()) {
      charts.observe(point);
    }
  });
  const PointSink sink = [&](const Point& point) { sinks.observe(order.add(point)); };
  std::vector<std::string> notes = watch_job(watch, job, kernel_log, inspector, sink, [&] {
    // Save a new finding at once, since a scheduler may kill us together with a job that hangs.
    if (inspector.consume_changed()) {
      record_job_end(inspector, sinks);
      next_refresh = Clock::now();
    }
    if (!request.output.file.empty() && Clock::now() >= next_refresh) {
      next_refresh = Clock::now() + kRefresh;
      keep(conclude());
    }
  });

  inspector.finish();
  // The launcher cannot do this if it dies of the job's signal.
  if (job.exit_status()) {
    remove_timeline_folder(inspection.profiling.timeline_folder);
  }
  record_job_end(inspector, sinks);
  std::ranges::copy(inspector.notes(), std::back_inserter(notes));
  if (job.steps() == 0) {
    notes.emplace_back("--progress-regex matched no line of the job's output");
  }
  order.flush();
  diagnoser.finish();
  Analysis analysis = conclude();
  analysis.exit_status = job.exit_status();
  analysis.notes.insert(analysis.notes.end(), notes.begin(), notes.end());
  // The Diagnoser's own notes are not saved, since `analyze` derives them from the recording again.
  sinks.note("notes", join(notes, "\n"));
  if (analysis.exit_status) {
    sinks.note("exit_status", std::to_string(*analysis.exit_status));
  }
  print_final_report(request.output, analysis);
  keep(analysis);
  sinks.close(analysis);
  if (const Status exported = write_exports(options, analysis); !exported) {
    log::warning("{}", exported.error().message);
  }
}

// The watcher chooses the names, so that a slow or full disk cannot keep the job from starting.
void watch_with_own_files(RunRequest request, const Invocation& call, const JobLink& job, KernelLogReader& kernel_log) {
  Options options = call.options;
  const auto allowed_for = [&](const std::string& flag) {
    return [&, flag](const std::string& name) {
      return check_outputs(job_command(), {{{flag, {name}}}, call.operands}).has_value();
    };
  };
  if (const std::string wanted = option_text(call.options, "record"); !wanted.empty()) {
    const std::string name = options["record"].text = reserve_new_file(wanted, allowed_for("record"));
    if (name != wanted) {
      log::notice("{} exists, so the recording goes to {}", wanted, name);
    }
  }
  const ReservedFileName report(request.output.file, allowed_for("report"));
  if (report.path() != request.output.file) {
    log::notice("Another task writes {}, so the report goes to {}", request.output.file, report.path());
    request.output.file = report.path();
  }
  const auto export_names = hold_export_names(options, allowed_for);
  watch_and_report(request, options, job, kernel_log);
}

Result<int> run_attached(const Invocation& call) {
  const Options& options = call.options;
  const auto pid = parse_count(option_text(options, "pid"));
  const auto job = pid.and_then(attach);
  if (!job) {
    return fail_at("--pid", job.error());
  }
  const std::string line = Folder().text(fmt::format("proc/{}/cmdline", job->pid));
  const std::vector<std::string_view> words = split(line, '\0');
  return read_run_request(options, {words.begin(), words.end()}).map([&](RunRequest request) {
    request.watch.was_running = true;
    if (request.watch.duration) {
      log::info("Watching {} until it ends, --duration has passed, or you press Ctrl-C.", request.watch.name);
    } else {
      log::info("Watching {} until it ends, or you press Ctrl-C.", request.watch.name);
    }
    KernelLogReader kernel_log = open_kernel_log(request.watch);
    watch_with_own_files(request, call, *job, kernel_log);
    return 0;
  });
}

// The job runs whether or not this works.
void prepare_timelines(RunRequest& request) {
  JobProfiler::Settings& profiling = request.inspection.profiling;
  if (!profiling.wants_timeline && !request.takes_timeline_requests) {
    return;
  }
  if (request.inspection.is_client) {
    log::warning("there will be no timeline: the job runs elsewhere");
    return;
  }
  const auto folder = install_timeline_hook();
  if (folder) {
    profiling.timeline_folder = *folder;
  } else {
    log::warning("there will be no timeline: {}", folder.error().message);
  }
}

Result<int> run_job(const Invocation& call) {
  reserve_closed_streams();
  const std::string regex = option_text(call.options, "progress-regex");
  if (call.options.contains("pid")) {
    if (!call.operands.empty() || !regex.empty()) {
      return fail(
          "--pid cannot be combined with a command, or with --progress-regex, since a running job's output cannot be "
          "read");
    }
    if (option_text(call.options, "on-hang") == "kill") {
      return fail("--on-hang kill does not go with --pid: run ends only a job that it has started");
    }
    if (call.options.contains("timeline") || call.options.contains("timeline-on-request")) {
      return fail(
          "a timeline does not go with --pid, since the job must be prepared at its start. Start it with run "
          "--timeline-on-request, and ask with gpusleuth timeline");
    }
    return run_attached(call);
  }
  if (call.operands.empty()) {
    return fail("name a command, as in gpusleuth run -- python train.py, or a running job with --pid");
  }
  if (const std::string problem = Pattern::problem_with(regex); !problem.empty()) {
    return fail("--progress-regex: {}", problem);
  }
  const Pattern steps(regex);
  return read_run_request(call.options, call.operands).and_then([&](RunRequest request) {
    if (const std::string advice = advice_for_client(call.operands); !advice.empty()) {
      request.inspection.is_client = true;
      log::notice("{}", advice);
    }
    KernelLogReader kernel_log = open_kernel_log(request.watch);
    prepare_timelines(request);
    const Pattern* pattern = regex.empty() ? nullptr : &steps;
    auto status = launch(call.operands, pattern,
                         [&](const JobLink& job) { watch_with_own_files(request, call, job, kernel_log); });
    remove_timeline_folder(request.inspection.profiling.timeline_folder);
    return status;
  });
}

}  // namespace

Command job_command() {
  return {"run",      "Runs a job, or watches a running one, and explains why it died, hangs or is slow",
          kRunFooter, kRunFlags,
          run_job,    "The job's command and its arguments, after --",
          true};
}

}  // namespace gpusleuth
