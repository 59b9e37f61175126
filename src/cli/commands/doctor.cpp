#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/files.hpp"
#include "base/log.hpp"
#include "cli/flags/active_flags.hpp"
#include "cli/flags/examination_flags.hpp"
#include "cli/flags/option_reader.hpp"
#include "cli/flags/report_flags.hpp"
#include "cli/progress_line.hpp"
#include "diagnosis/diagnoser.hpp"
#include "doctor/diagnose.hpp"
#include "formats/settings/baseline_file.hpp"
#include "intake/diagnose_inputs.hpp"
#include "outputs/page/page.hpp"
#include "outputs/reports/report.hpp"
#include "probes/test_process.hpp"

namespace gpusleuth {
namespace {

// clang-format off
constexpr auto kDoctorFlags = join_flags(std::to_array<Flag>({
    kJsonFlag,
    {"report", "", "", "FILE", "Also write the report to a .html or .json file, or to a .md file for a vendor's ticket"},
    {"verbose", "v", "", "", "Show every finding with all its evidence, the GPUs, the ports and the topology"},
    kExpectGpusFlag,
    {"fail-on", "", "", "SEVERITY", "Exit with 0 unless a finding has this severity (warning or critical) or a worse one. Use it in health checks"},
    kIgnoreFlag,
    kSinceFlag,
    {"timeout", "", "", "DURATION", "Finish within this time, even if a driver hangs. Default: 20s on a live node, and no limit for files or with --active"},
    {"ack", "", "", "", "Mark the events found so far as dealt with. They count again if they recur"},
    kPidFlag,
    kPythonFlag,
    kAgentFlag,
    kDataDirFlag,
    kRootFlag,
    {"save-baseline", "", "", "FILE", "If this node is healthy, save its test results to this file, for use with --baseline on other nodes"},
}), kActiveFlags);
// clang-format on

constexpr std::string_view kDoctorFooter =
    R"(Exit status: 0 healthy, 1 warning, 2 critical, 3 could not judge or bad usage.

Examples:
  gpusleuth doctor                                      check this node, without putting load on it
  gpusleuth doctor paste.txt nvidia-bug-report.log.gz   saved output of any mix of commands
  gpusleuth doctor --active --peer node2                also test idle nodes with real traffic
  sudo dmesg | gpusleuth doctor -
  gpusleuth doctor --expect-gpus 8 --fail-on critical   in a Slurm prolog or a Kubernetes probe)";

struct DoctorRequest {
  NodeCheckOptions plan;
  std::vector<doctor::IgnoreRule> ignored;
  std::optional<Verdict> fail_on;
  ReportOptions output;
  ActiveOptions tests;
  bool acknowledge = false;
};

Result<DoctorRequest> read_doctor_request(const Invocation& call) {
  auto plan = read_examination(call.options);
  if (!plan) {
    return fail(plan.error());
  }
  DoctorRequest request{std::move(*plan)};
  OptionReader reader(call.options);
  reader.read("ignore", request.ignored, doctor::parse_ignore_rules);
  reader.read("fail-on", request.fail_on, parse_fail_on);
  reader.read("ack", request.acknowledge, parse_boolean);
  request.plan.is_gate = request.fail_on.has_value();
  for (const std::string_view name : {"ack", "pid", "python", "active"}) {
    if (!call.operands.empty() && call.options.contains(name)) {
      return fail("--{} is for the live node, and cannot go with saved output", name);
    }
  }
  auto tests = reader.status().and_then([&] { return read_active_options(call.options, request.plan); });
  if (!tests) {
    return fail(tests.error());
  }
  request.tests = std::move(*tests);
  request.tests.examination.ignored = request.ignored;
  if (call.operands.empty() && !request.tests.active &&
      (call.options.contains("baseline") || call.options.contains("save-baseline"))) {
    return fail("a baseline holds test results, so it goes with --active or with the saved output of tests");
  }
  return read_report_options(call.options).map([&](ReportOptions output) {
    request.output = std::move(output);
    return request;
  });
}

Result<Report> judge_saved(const DoctorRequest& request, const Invocation& call) {
  if (std::ranges::count(call.operands, "-") > 0 && isatty(STDIN_FILENO) != 0) {
    log::notice("Paste the output, then press Ctrl-D.");
  }
  TimePoint deadline = TimePoint::max();
  if (call.options.contains("timeout")) {
    deadline = Clock::now() + request.plan.timeout;
  }
  const std::string source = call.operands.size() == 1 ? call.operands.front() : "readings";
  const DiagnosisOptions wanted{.source = source, .ignored = request.ignored, .amend_facts = [&](Facts& host) {
                                  if (request.plan.expected_gpus) {
                                    host.expected_gpus = request.plan.expected_gpus;
                                  }
                                  if (request.tests.examination.baseline) {
                                    host.baseline = request.tests.examination.baseline;
                                  }
                                }};
  ProgressLine progress;
  const auto show_progress = [&](const Intake::Progress& file) {
    progress.show_file(file.name, file.bytes, file.share);
  };
  return Intake::open(call.operands,
                      {.series = {.since = request.plan.since}, .deadline = deadline, .on_progress = show_progress})
      .and_then([&](Intake intake) { return diagnose_inputs(intake, wanted); })
      .map([](Analysis analysis) { return std::move(analysis.report); });
}

// Acknowledges past events only. A fault that is still present cannot be acknowledged.
Status acknowledge(const DoctorRequest& request, Facts& facts) {
  Acknowledgements seen;
  for (const Finding& finding : diagnose_facts({facts}).findings) {
    if (finding.past && finding.ended.empty()) {
      seen[std::string(key_on_host(finding))] = {unix_seconds(), finding.count, finding.last.value_or(Moment()).uptime};
    }
  }
  if (const Status status = StateFolder(request.plan.data_dir, Folder(request.plan.root)).acknowledge(seen); !status) {
    return fail("--ack cannot be saved: {}; pass --data-dir", status.error().message);
  }
  log::notice("Acknowledged {}.", counted(static_cast<double>(seen.size()), "finding"));
  seen.merge(facts.acknowledged);
  facts.acknowledged = std::move(seen);
  return {};
}

Result<Facts> test_and_keep(const DoctorRequest& request) {
  return test_node(request.plan, request.tests.examination).map([&](TestedNode node) {
    const StateFolder state(request.plan.data_dir, Folder(request.plan.root));
    if (!node.records.empty()) {
      if (const Status kept = state.keep_test_outputs(node.records); !kept) {
        log::warning("the tests' outputs cannot be saved for collect: {}; pass --data-dir", kept.error().message);
      }
    }
    return std::move(node.facts);
  });
}

Status save_baseline(const Report& report, const std::string& file) {
  if (report.hosts.size() != 1 || report.verdict != Verdict::healthy || report.hosts[0].facts.contended) {
    return fail(
        "--save-baseline needs a complete test run on one healthy, idle node; use --ignore to disregard a finding");
  }
  const Baseline baseline = doctor::baseline_of(report.hosts.front().facts);
  if (baseline.figures.empty()) {
    return fail("--save-baseline: nothing was measured");
  }
  return write_file(file, write_baseline(baseline)).map([&] {
    log::notice("Saved {} to {}.", counted(static_cast<double>(baseline.figures.size()), "figure"), file);
  });
}

Result<Report> judge_live(const DoctorRequest& request) {
  Result<Facts> facts;
  if (request.tests.active) {
    facts = test_and_keep(request);
  } else {
    facts = check_node(request.plan);
  }
  if (!facts) {
    return fail(facts.error());
  }
  if (request.acknowledge) {
    if (const Status saved = acknowledge(request, *facts); !saved) {
      return fail(saved.error());
    }
  }
  return diagnose_facts({std::move(*facts)}, request.ignored);
}

Result<int> run_doctor(const Invocation& call) {
  const auto request = read_doctor_request(call);
  if (!request) {
    return fail(request.error());
  }
  if (request->tests.dry_run) {
    return print_test_plan(request->plan, request->tests);
  }
  Result<Report> report;
  if (call.operands.empty()) {
    report = judge_live(*request);
  } else {
    report = judge_saved(*request, call);
  }
  if (!report) {
    return fail(report.error());
  }
  Status published =
      publish(request->output, {[&](const TextStyle& style) { return report_as_text(*report, style); },
                                [&] { return report_as_json(*report); }, [&] { return report_as_markdown(*report); },
                                [&] { return report_as_html(*report); }});
  if (const std::string file = option_text(call.options, "save-baseline"); !file.empty() && published) {
    published = save_baseline(*report, file);
  }
  if (interruption() != 0) {
    constexpr int kSignalled = 128;
    return kSignalled + interruption();
  }
  if (!request->fail_on) {
    return published.map([&] { return static_cast<int>(report->verdict); });
  }
  // A full disk is no reason for a gate to drain the node.
  if (!published) {
    log::warning("{}", published.error().message);
  }
  if (report->verdict != Verdict::unknown && report->verdict >= request->fail_on) {
    return static_cast<int>(report->verdict);
  }
  return 0;
}

}  // namespace

Command doctor_command() {
  return {"doctor",
          "Finds what is broken on this node, or in saved command output or a failed job's log",
          kDoctorFooter,
          kDoctorFlags,
          run_doctor,
          "Files, folders or support bundles, which may be gzipped, or - for standard input. Without any, doctor "
          "examines this node"};
}

}  // namespace gpusleuth
