#include "cli/flags/active_flags.hpp"

#include <cstdlib>

#include "base/files.hpp"
#include "base/strings/pattern.hpp"
#include "base/strings/unicode.hpp"
#include "base/text.hpp"
#include "cli/flags/option_reader.hpp"
#include "formats/settings/baseline_file.hpp"
#include "probes/test_subjects.hpp"

namespace gpusleuth {
namespace {

Result<Baseline> load_baseline(const std::string& file) {
  constexpr size_t kLargestFile = size_t{16} << 20U;
  return read_file(file, kLargestFile).and_then([&](const std::string& text) { return parse_baseline(text, file); });
}

Result<Peer> parse_peer(const std::string& text) {
  static const Pattern name(R"(^(?:\w[\w.-]*@)?[\w:][\w.:-]*$)");
  if (!name.find(text)) {
    return fail("'{}' is not one host's name or address", text);
  }
  const bool is_in_slurm_job = std::getenv("SLURM_JOB_ID") != nullptr;
  return Peer{text, is_in_slurm_job ? "srun" : "ssh", own_host_name()};
}

void read_peer(OptionReader& reader, std::optional<Peer>& peer) {
  reader.read("peer", peer, parse_peer);
  if (!peer) {
    return;
  }
  reader.read("launcher", peer->launcher, one_of("ssh mpirun srun"));
  if (const char* name = std::getenv("SLURMD_NODENAME"); peer->launcher == "srun") {
    if (name != nullptr) {
      peer->own_name = name;
    } else {
      peer->own_name = std::string(cut(peer->own_name, ".").first);
    }
  }
}

}  // namespace

Result<ActiveOptions> read_active_options(const Options& options, const NodeCheckOptions& passive) {
  ActiveOptions requested;
  ActiveCheckOptions& examination = requested.examination;
  TestSettings& tests = examination.tests;
  OptionReader reader(options);
  reader.read("active", requested.active, parse_boolean);
  reader.read("dry-run", requested.dry_run, parse_boolean);
  reader.read("gpus", tests.gpus, parse_list);
  reader.read("nics", tests.nics, parse_list);
  reader.read("tool", tests.tools, parse_list);
  reader.read("thorough", tests.thorough, parse_boolean);
  reader.read("keep-going", tests.keep_going, parse_boolean);
  reader.read("force", tests.force, parse_boolean);
  reader.read("test-timeout", tests.limit, parse_seconds);
  reader.read("timeout", examination.timeout, parse_seconds);
  reader.read("baseline", examination.baseline, load_baseline);
  read_peer(reader, tests.peer);
  if (const std::string mpirun = find_tool("mpirun", tests.tools); tests.peer && !mpirun.empty()) {
    tests.peer->mpirun = mpirun;
  }
  tests.root = passive.root;
  for (const Flag& flag : kActiveFlags) {
    if (!requested.active && options.contains(flag.name) && !is_one_of(flag.name, "active tool baseline")) {
      return fail("--{} goes with --active", flag.name);
    }
  }
  if (options.contains("launcher") && !options.contains("peer")) {
    return fail("--launcher goes with --peer");
  }
  return reader.status().map([&] { return std::move(requested); });
}

Result<int> print_test_plan(const NodeCheckOptions& passive, const ActiveOptions& requested) {
  return preview_tests(passive, requested.examination).and_then([](const std::string& plan) {
    // The plan names devices, processes and programs, and their names may hold control characters.
    std::string text;
    for (const std::string_view line : split_lines(plan)) {
      text += printable(line) + "\n";
    }
    return write_standard_output(text).map([] { return 0; });
  });
}

}  // namespace gpusleuth
