#include <unistd.h>

#include <algorithm>

#include "agent/node/examination.hpp"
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
constexpr auto kCollectFlags = with_active_flags(std::to_array<Flag>({
    {"output", "o", "", "FILE", "The bundle to write, or - for standard output. Default: gpusleuth-HOST-TIME.tar.gz"},
    {"redact", "", "", "", "Replace host names, users, process names, addresses and serial numbers"},
    {"timeout", "", "", "DURATION", "How long each command may take. Default: 20s"},
    kExpectGpusFlag,
    kSinceFlag,
    kPidFlag,
    kPythonFlag,
    kAgentFlag,
    kDataDirFlag,
    kRootFlag,
}));
// clang-format on

constexpr std::string_view kCollectFooter =
    R"(Without --active it puts no load on a GPU, and adds the outputs of this boot's last doctor --active.
As root it gets the kernel log and ACS too.
gpusleuth doctor BUNDLE, on any machine, gives the verdict that this node would have.

Examples:
  gpusleuth collect                             gpusleuth-HOST-TIME.tar.gz, in this folder
  gpusleuth collect --redact -o ticket.tar.gz   without host names and serial numbers, for a vendor
  gpusleuth collect --since 2d --active         with the last two days' events, and tests of the idle GPUs)";

std::vector<CommandRecord> gather_outputs(const Examination& plan, const Facts& facts) {
  std::vector<CommandRecord> records = run_passive_commands(plan.timeout, plan.python);
  // Never all of the environment, which holds secrets.
  CommandRecord& variables =
      records.emplace_back(CommandRecord{"env", "env  # only the variables that doctor judges", "", "ok"});
  for (const auto& [name, variable] : facts.app.variables) {
    variables.output += fmt::format("{}={}\n", name, variable.value);
  }
  // The scrape of another machine's agent would mislead, so a copied tree gets none unless one is named.
  if (plan.root == "/" || plan.agent != Examination().agent) {
    const auto scrape = fetch_scrape(plan.agent, std::min<Duration>(plan.timeout, 5s));
    records.push_back({"metrics", fmt::format("curl localhost:{}/metrics", plan.agent.port), scrape.value_or(""),
                       scrape ? "ok" : "no exporter answers", scrape.has_value()});
  }
  return records;
}

// The facts, and the raw outputs of tests: those run now, or else the last that doctor ran.
Result<TestedNode> examine(const Examination& plan, ActiveOptions output) {
  // Here --timeout is that of each command.
  output.examination.timeout.reset();
  auto node = output.active ? test_node(plan, output.examination) : examine_node(plan).map([&](Facts facts) {
    return TestedNode{std::move(facts), StateFolder(plan.data_dir, Folder(plan.root)).test_outputs()};
  });
  for (CommandRecord& record : node ? std::span(node->records) : std::span<CommandRecord>()) {
    record.name = "active/" + record.name;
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

// These stand alone in the facts, with no words around them to show what they are.
void redact_process_names(Redactor& redactor, Facts& facts) {
  for (RepeatedEvent& event : facts.events) {
    if (!event.process.empty()) {
      event.process = redactor.learn_process(event.process);
    }
  }
  for (GpuFacts& gpu : facts.gpus) {
    for (GpuUser& user : gpu.users ? std::span(*gpu.users) : std::span<GpuUser>()) {
      // A job is a program's name and a process id.
      if (const size_t blank = user.job.rfind(' '); blank != std::string::npos) {
        user.job = redactor.learn_process(user.job.substr(0, blank)) + user.job.substr(blank);
      }
    }
  }
}

void redact(const Examination& plan, Facts& facts, std::vector<CommandRecord>& records) {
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

Result<int> collect(const Invocation& call) {
  auto plan = read_examination(call.options);
  bool redacted = false;
  OptionReader reader(call.options);
  reader.read("redact", redacted, parse_boolean);
  if (!plan || !reader.status()) {
    return fail(plan ? reader.status().error() : plan.error());
  }
  std::string path = call.operands.empty() ? option_text(call.options, "output") : call.operands.front();
  if (call.operands.size() > 1 || (path == "-" && isatty(STDOUT_FILENO) != 0)) {
    return fail("collect writes one bundle, to a file or a pipe");
  }
  // The next doctor should still see the growth that this one does.
  plan->remembers = false;
  const auto output = read_active_options(call.options, *plan);
  if (output && output->dry_run) {
    return print_test_plan(*plan, *output);
  }
  auto node = output.and_then([&](const ActiveOptions& given) { return examine(*plan, given); });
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
  if (path.empty() || Folder(path).exists(".")) {
    path = fmt::format("{}{}.tar.gz", path.empty() ? "" : Folder(path).path() + "/", name);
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
  for (const CommandRecord& record : records) {
    if (record.outcome.starts_with("stopped")) {
      log::warning("{}: {}", record.command, record.outcome);
    }
  }
  log::notice("The verdict is {}. The bundle has the output of {}{}.", name_of(report.verdict),
              counted(static_cast<double>(std::ranges::count_if(records, &CommandRecord::installed)), "command"),
              redacted ? "; look it over before you share it"
                       : ", with host names and serial numbers; --redact replaces those");
  return (path == "-" ? Status() : write_standard_output(path + "\n")).map([] { return 0; });
}

}  // namespace

Command collect_command() {
  return {"collect",      "Writes a support bundle: this node's facts, and the output of its tools",
          kCollectFooter, kCollectFlags,
          collect,        "The same as --output"};
}

}  // namespace gpusleuth
