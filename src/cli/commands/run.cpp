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
#include "model/readings/timeline.hpp"
#include "store/recording/recorded_order.hpp"

namespace gpusleuth {
namespace {

// clang-format off
constexpr auto kRunFlags = std::to_array<Flag>({
    {"pid", "", "", "PID", "Watch this running job and its children, until it ends or Ctrl-C"},
    {"duration", "", "", "DURATION", "Report after this time, and leave the job running"},
    {"interval", "", "", "DURATION", "Between readings of the GPUs, from 100ms to 1s. Default: 1s"},
    {"progress-regex", "", "", "REGEX", "Finds steps in the job's output: its first group is the step's number, or else each match is a step"},
    {"hang-after", "", "", "DURATION", "How long without progress makes a hang. Default: 100 s once the job takes steady steps, or 3 times its longest pause"},
    {"on-hang", "", "", "ACTION", "report, the default, leaves a job that hangs alone; kill ends it, with exit status 75"},
    {"timeline", "", "", "", "Also record a few seconds of the GPU's kernels and copies after the warm-up, with the job's own PyTorch"},
    {"timeline-on-request", "", "", "", "Record such a timeline only when gpusleuth timeline asks for one"},
    {"gpus", "", "", "LIST", "The job's GPUs, as indexes, UUIDs or all, for docker run and the like. Default: those that it uses"},
    {"name", "", "", "NAME", "The job's name in reports. Default: its script or program"},
    {"record", "o", "", "FILE", "Keep the readings in this file, for analyze and compare; if it exists, in the next free FILE.N.db"},
    {"report", "", "", "FILE", "Keep the report in a .html, .json or .md file, renewed every 10 s"},
    {"json", "", "", "", "Also print it as JSON on standard output, after the job's own"},
    kFoldedFlag,
    kSpeedscopeFlag,
    kPerfettoFlag,
    kAnalysisVerboseFlag,
    kPriceFlag,
    kTensorboardFlag,
    kMlflowFlag,
    kMlflowRunFlag,
    kMlflowExperimentFlag,
    {"dcgmi-profiling", "", "GPUSLEUTH_DCGMI_PROFILING", "", "Take profiling fields from dcgmi dmon on GPUs before Hopper. Locks out profilers"},
    kRootFlag,
});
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
  JobWatch watch;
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
    return fail("'{}' is less than 1s, and the job is looked at only once a second", text);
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
  const auto script = std::ranges::find_if(command, [](const std::string& word) {
    return (word.ends_with(".py") || word.ends_with(".sh")) && word.find_first_of(" =") == std::string::npos;
  });
  const std::string path = mask_secrets(script != command.end() ? *script : (command.empty() ? "" : command.front()));
  const std::string name(cut(std::string_view(path).substr(path.rfind('/') + 1), " ").first);
  if (name.empty()) {
    return "job";
  }
  return name;
}

Result<RunRequest> read_run_request(const Options& options, const std::vector<std::string>& command) {
  RunRequest request{.watch = {.sampling = {.interval = 1s, .hang_timeout = 10s, .for_job = true},
                               .name = option_text(options, "name")}};
  JobWatch& watch = request.watch;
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
      .and_then([&] { return Outlets::check_trackers(options); })
      .and_then([&] { return check_export_flags(options); })
      .and_then([&] { return read_report_options(options); })
      .map([&](ReportOptions output) {
        request.output = std::move(output);
        return request;
      });
}

void record_job_end(const JobInspector& inspector, Outlets& outlets) {
  outlets.note(kJobFindingsNote, write_findings(inspector.findings()));
  outlets.note(kStacksNote, write_stack_lines(inspector.stacks()));
}

void watch_and_report(const RunRequest& request, const Options& options, const JobLink& job,
                      KernelLogReader& kernel_log) {
  constexpr Duration kRefresh = 10s;
  const JobWatch& watch = request.watch;
  Diagnoser diagnoser({.source = "readings", .prices = request.prices});
  Outlets outlets(options, watch.name, watch.sampling.hostname, 1, true);
  outlets.note("command", watch.name);
  bool file_failed = false;
  const auto keep = [&](const Analysis& analysis) {
    if (const Status status = write_report_file(request.output, forms_of(analysis));
        !status && !std::exchange(file_failed, true)) {
      log::warning("--report: {}", status.error().message);
    }
  };
  TimelineMaker charts;
  JobInspector::Settings inspection = request.inspection;
  inspection.profiling.record = [&](const StackRecord& record) { outlets.keep_stacks(record); };
  JobInspector inspector(inspection, job);
  const auto conclude = [&] {
    diagnoser.set_job_findings(watch.sampling.hostname, inspector.findings());
    diagnoser.set_job_profiles(watch.sampling.hostname, inspector.profiler().profiles());
    Analysis analysis = diagnoser.conclude();
    analysis.command = watch.name;
    analysis.timeline = std::make_shared<const Timeline>(charts.make(true));
    return analysis;
  };
  TimePoint next_refresh = Clock::now() + kRefresh;
  RecordedOrder order([&](const Point& point) {
    diagnoser.observe(point);
    if (request.output.has_charts()) {
      charts.observe(point);
    }
  });
  const PointSink sink = [&](const Point& point) { outlets.observe(order.add(point)); };
  std::vector<std::string> notes = watch_job(watch, job, kernel_log, inspector, sink, [&] {
    // A scheduler may kill us together with a job that hangs.
    if (inspector.has_news()) {
      record_job_end(inspector, outlets);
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
  record_job_end(inspector, outlets);
  std::ranges::copy(inspector.notes(), std::back_inserter(notes));
  if (job.steps() == 0) {
    notes.emplace_back("--progress-regex matched no line of the job's output");
  }
  order.flush();
  diagnoser.finish();
  Analysis analysis = conclude();
  analysis.exit_status = job.exit_status();
  analysis.notes.insert(analysis.notes.end(), notes.begin(), notes.end());
  // A reader of the recording finds the Diagnoser's own notes again.
  outlets.note("notes", join(notes, "\n"));
  if (analysis.exit_status) {
    outlets.note("exit_status", std::to_string(*analysis.exit_status));
  }
  const ReportForms forms = forms_of(analysis);
  (void)std::fputs(("\n" + forms.text(terminal_style(STDERR_FILENO, request.output.verbose))).c_str(), stderr);
  (void)write_standard_output(request.output.json ? forms.json() : "");
  keep(analysis);
  outlets.close(analysis);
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
  const ReportName report(request.output.file, allowed_for("report"));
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
    log::info("Watching {} until it ends{}, or Ctrl-C.", request.watch.name,
              request.watch.duration ? ", --duration has passed" : "");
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
  const auto folder = request.inspection.is_client ? fail("the job runs elsewhere") : install_timeline_hook();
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
      return fail("--pid goes with neither a command nor --progress-regex, as a running job's output cannot be read");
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
    auto status = launch(call.operands, regex.empty() ? nullptr : &steps,
                         [&](const JobLink& job) { watch_with_own_files(request, call, job, kernel_log); });
    remove_timeline_folder(request.inspection.profiling.timeline_folder);
    return status;
  });
}

}  // namespace

Command job_command() {
  return {"run",      "Runs a job, or watches a running one, and says why it died, hangs or is slow",
          kRunFooter, kRunFlags,
          run_job,    "The command, after --",
          true};
}

}  // namespace gpusleuth
