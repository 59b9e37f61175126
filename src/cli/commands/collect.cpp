#include <unistd.h>

#include <algorithm>

#include "agent/node/node_check.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/strings/secrets.hpp"
#include "base/strings/timestamp.hpp"
#include "base/version.hpp"
#include "cli/flags/active_flags.hpp"
#include "cli/flags/examination_flags.hpp"
#include "cli/flags/option_reader.hpp"
#include "diagnosis/diagnoser.hpp"
#include "intake/intake.hpp"
#include "model/facts/facts_json.hpp"
#include "outputs/reports/report.hpp"
#include "sources/node/passive_commands.hpp"
#include "store/archive.hpp"
#include "store/redactor.hpp"

namespace gpusleuth {
namespace {

// clang-format off
constexpr auto kCollectFlags = join_flags(std::to_array<Flag>({
    {"output", "o", "", "FILE", "The bundle to write, or - for standard output. Default: gpusleuth-HOST-TIME.tar.gz"},
    {"redact", "", "", "", "Replace host names, users, process names, addresses and serial numbers"},
    {"timeout", "", "", "DURATION", "How long each tool that collect runs may take. Default: 20s"},
    kExpectGpusFlag,
    kSinceFlag,
    kPidFlag,
    kPythonFlag,
    kAgentFlag,
    kDataDirFlag,
    kRootFlag,
}), kActiveFlags);
// clang-format on

constexpr std::string_view kCollectFooter =
    R"(Without --active it puts no load on a GPU, and includes the results of the last doctor --active since boot.
Run it as root to include the kernel log and the PCIe ACS settings.
Anyone can then run gpusleuth doctor BUNDLE, on any machine, to get this node's verdict.

Examples:
  gpusleuth collect                             gpusleuth-HOST-TIME.tar.gz, in this folder
  gpusleuth collect --redact -o ticket.tar.gz   without host names and serial numbers, for a vendor
  gpusleuth collect --since 2d --active         with the last two days' events, and tests of the idle GPUs)";

std::vector<CommandRecord> gather_outputs(const NodeCheckOptions& plan, const Facts& facts) {
  std::vector<CommandRecord> records = run_passive_commands(plan.timeout, plan.python);
  // Never all of the environment, which holds secrets.
  CommandRecord& variables =
      records.emplace_back(CommandRecord{"env", "env  # only the variables that doctor judges", "", "ok"});
  for (const auto& [name, variable] : facts.app.variables) {
    variables.output += fmt::format("{}={}\n", name, variable.value);
  }
  // The scrape of another machine's agent would mislead, so a copied tree gets none unless one is named.
  if (plan.root == "/" || plan.agent != NodeCheckOptions().agent) {
    const auto scrape = fetch_scrape(plan.agent, std::min<Duration>(plan.timeout, 5s));
    const std::string outcome = scrape ? "ok" : "no exporter answers";
    records.push_back({"metrics", fmt::format("curl localhost:{}/metrics", plan.agent.port), scrape.value_or(""),
                       outcome, scrape.has_value()});
  }
  return records;
}

// Reads the node's facts without testing it, and adds the outputs that the last `doctor --active` left.
Result<TestedNode> examine_with_saved_tests(const NodeCheckOptions& plan) {
  return check_node(plan).map([&](Facts facts) {
    return TestedNode{std::move(facts), StateFolder(plan.data_dir, Folder(plan.root)).test_outputs()};
  });
}

Result<TestedNode> examine(const NodeCheckOptions& plan, ActiveOptions tests) {
  // For collect, --timeout limits each tool and not the whole examination.
  tests.examination.timeout.reset();
  Result<TestedNode> node;
  if (tests.active) {
    node = test_node(plan, tests.examination);
  } else {
    node = examine_with_saved_tests(plan);
  }
  if (node) {
    for (CommandRecord& record : node->records) {
      record.name = "active/" + record.name;
    }
  }
  return node;
}

// Passes every text of the bundle that came from outside through `rewrite`.
void rewrite_bundle(Facts& facts, std::vector<CommandRecord>& records,
                    const std::function<std::string(std::string_view)>& rewrite) {
  for (CommandRecord& record : records) {
    record.command = rewrite(record.command);
    record.output = rewrite(record.output);
    record.outcome = rewrite(record.outcome);
  }
  facts = rewrite_texts(facts, rewrite);
}

// In the facts, process names have no words around them by which the redactor could recognise them.
void redact_process_names(Redactor& redactor, Facts& facts) {
  for (RepeatedEvent& event : facts.events) {
    if (!event.process.empty()) {
      event.process = redactor.learn_process(event.process);
    }
  }
  for (GpuFacts& gpu : facts.gpus) {
    if (!gpu.users) {
      continue;
    }
    for (GpuUser& user : *gpu.users) {
      // A job is a program's name and a process id.
      if (const size_t blank = user.job.rfind(' '); blank != std::string::npos) {
        user.job = redactor.learn_process(user.job.substr(0, blank)) + user.job.substr(blank);
      }
    }
  }
}

void redact(const NodeCheckOptions& plan, Facts& facts, std::vector<CommandRecord>& records) {
  Redactor redactor{Folder(plan.root)};
  redactor.learn_host(facts.host);
  redactor.learn_host(Folder().text("proc/sys/kernel/hostname"));
  for (const GpuFacts& gpu : facts.gpus) {
    redactor.learn_serial(gpu.serial);
  }
  for (const RdmaPort& port : facts.ports) {
    redactor.learn_serial(port.card);
  }
  redactor.learn_from(write_facts(facts));
  for (const CommandRecord& record : records) {
    redactor.learn_from(record.output);
    redactor.learn_host(record.peer);
  }
  redact_process_names(redactor, facts);
  rewrite_bundle(facts, records, [&](std::string_view text) { return redactor.redact(text); });
}

std::vector<PackedFile> bundle_files(const std::string& folder, const Facts& facts,
                                     const std::vector<CommandRecord>& records, const Report& report) {
  const std::string commands = fmt::format("{}/{}", folder, kBundleCommands);
  std::string index =
      fmt::format("Collected by gpusleuth {}. Of this bundle, doctor judges {}; this folder is for people.\n\n",
                  version(), kBundleFacts);
  std::vector<PackedFile> files{{fmt::format("{}/{}", folder, kBundleFacts), write_facts(facts)}};
  for (const CommandRecord& record : records) {
    index += fmt::format("{}: {}\n", record.command, record.outcome);
    if (record.installed && !record.outcome.starts_with("left out")) {
      files.push_back({commands + record.name + ".txt", fmt::format("$ {}\n{}", record.command, record.output)});
    }
  }
  files.push_back({commands + "gpusleuth-doctor.md", report_as_markdown(report)});
  files.push_back({commands + "INDEX.txt", index});
  return files;
}

std::string default_name(const std::string& host, double time) {
  std::string name = fmt::format("gpusleuth-{}-{}", cut(host, ".").first.substr(0, 32), rfc3339(time));
  std::erase_if(name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; });
  return name;
}

// Tells the user, on standard error, what the bundle holds.
void describe_bundle(const std::vector<CommandRecord>& records, Verdict verdict, bool is_redacted) {
  for (const CommandRecord& record : records) {
    if (record.outcome.starts_with("stopped")) {
      log::warning("{}: {}", record.command, record.outcome);
    }
  }
  std::string_view privacy = ", with host names and serial numbers; --redact replaces those";
  if (is_redacted) {
    privacy = "; look it over before you share it";
  }
  const auto installed = std::ranges::count_if(records, &CommandRecord::installed);
  log::notice("The verdict is {}. The bundle has the output of {}{}.", name_of(verdict),
              counted(static_cast<double>(installed), "command"), privacy);
}

Result<int> collect(const Invocation& call) {
  auto plan = read_examination(call.options);
  bool redacted = false;
  OptionReader reader(call.options);
  reader.read("redact", redacted, parse_boolean);
  if (!plan) {
    return fail(plan.error());
  }
  if (!reader.status()) {
    return fail(reader.status().error());
  }
  std::string path = option_text(call.options, "output");
  if (!call.operands.empty()) {
    path = call.operands.front();
  }
  if (call.operands.size() > 1 || (path == "-" && isatty(STDOUT_FILENO) != 0)) {
    return fail("collect writes one bundle, to a file or a pipe");
  }
  // The next doctor should still see the growth that this one does.
  plan->remembers = false;
  const auto tests = read_active_options(call.options, *plan);
  if (!tests) {
    return fail(tests.error());
  }
  if (tests->dry_run) {
    return print_test_plan(*plan, *tests);
  }
  auto node = examine(*plan, *tests);
  if (!node) {
    return fail(node.error());
  }
  Facts& facts = node->facts;
  std::vector<CommandRecord> records = gather_outputs(*plan, facts);
  records.insert(records.end(), node->records.begin(), node->records.end());
  rewrite_bundle(facts, records, mask_secrets);
  if (redacted) {
    redact(*plan, facts, records);
  }
  const Report report = diagnose_facts({facts});
  const double now = unix_seconds();
  const std::string name = default_name(facts.host, now);
  if (path.empty()) {
    path = name + ".tar.gz";
  } else if (Folder(path).exists(".")) {
    path = fmt::format("{}/{}.tar.gz", Folder(path).path(), name);
  }
  const Status written = pack(bundle_files(name, facts, records, report), now).and_then([&](const std::string& bundle) {
    if (path == "-") {
      return write_standard_output(bundle);
    }
    return write_file(path, bundle, 0600);
  });
  if (!written) {
    return fail(written.error());
  }
  describe_bundle(records, report.verdict, redacted);
  if (path == "-") {
    return 0;
  }
  return write_standard_output(path + "\n").map([] { return 0; });
}

}  // namespace

Command collect_command() {
  return {"collect",      "Writes a support bundle with this node's state and the output of its diagnostic tools",
          kCollectFooter, kCollectFlags,
          collect,        "The bundle to write; the same as --output"};
}

}  // namespace gpusleuth
