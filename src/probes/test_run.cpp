#include "probes/test_run.hpp"

#include <algorithm>
#include <csignal>

#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "formats/paste/reader.hpp"
#include "probes/test_process.hpp"

namespace gpusleuth {
namespace {

using Kind = TestStep::Kind;

// The guard kills after 3 s.
constexpr Duration kGrace = 5s;

// How one run of a command ended.
struct Ending {
  CommandRecord record;
  bool timed_out = false;
  bool fell_silent = false;  // it timed out, and had printed nothing for half of its limit
  bool was_cut_short = false;
};

std::string describe_exit_status(int status) {
  constexpr int kSignalled = 128;
  if (status == 0) {
    return "ok";
  }
  if (status > kSignalled && status < kSignalled + NSIG) {
    return fmt::format("crashed with signal {}", status - kSignalled);
  }
  return fmt::format("ended with status {}", status);
}

// `server` is the other end of an RDMA test, or null.
Ending run_to_end(const Arguments& command, const TestStep& step, TimePoint deadline, TestProcess* server) {
  // A probe is not guarded, so it has no use for a grace time.
  const Duration grace = step.kind == Kind::probe ? 0s : kGrace;
  auto process = TestProcess::start(command, grace);
  if (!process) {
    return {{.outcome = process.error().message}};
  }
  Ending ending;
  for (const TimePoint started = Clock::now(); !process->has_ended();) {
    if (server != nullptr) {
      // This drains its output, so that it does not block on a full pipe.
      (void)server->has_ended();
    }
    ending.was_cut_short = interruption() != 0 || Clock::now() >= deadline;
    Duration waited = Clock::now() - started;
    if (step.kind == Kind::probe) {
      waited = process->silent_for();
    }
    ending.timed_out = waited >= step.limit;
    if (ending.was_cut_short || ending.timed_out) {
      ending.fell_silent = ending.timed_out && process->silent_for() >= step.limit / 2;
      if (ending.timed_out) {
        ending.record.outcome = "did not end in " + rough_duration(to_seconds(step.limit));
      } else {
        ending.record.outcome = "was cut short";
      }
      // What a tool says as it is stopped is no result.
      ending.record.output = process->output();
      process->stop();
      return ending;
    }
  }
  return {{.output = process->output(), .outcome = describe_exit_status(process->exit_status())}};
}

// Starts the server of an RDMA test on the peer, or here if there is none.
Result<TestProcess> start_rdma_server(const TestStep& step, const std::optional<Peer>& peer) {
  const Arguments placed = near_nic(step.nic, step.server);
  if (peer) {
    return TestProcess::start(on_peer(*peer, placed, step.limit), kGrace);
  }
  return TestProcess::start(guarded(placed, step.limit), kGrace);
}

// The server buffers its output, so we cannot see when it starts to listen. The client is retried until it connects.
Ending run_pair(const TestStep& step, const std::optional<Peer>& peer, TimePoint deadline, CommandRecord& other_end) {
  other_end.command = as_typed(step.server);
  auto server = start_rdma_server(step, peer);
  if (!server) {
    return {{.outcome = server.error().message}};
  }
  Ending ending;
  for (const TimePoint until = Clock::now() + (step.limit / 2);;) {
    ending = run_to_end(guarded(near_nic(step.nic, step.command), step.limit), step, deadline, &*server);
    ending.was_cut_short = interruption() != 0 || Clock::now() >= deadline;
    if (ending.was_cut_short || !contains(ending.record.output, "Couldn't connect to") || server->has_ended() ||
        Clock::now() > until) {
      break;
    }
  }
  other_end.outcome = "ok";
  if (server->has_ended()) {
    other_end.outcome = describe_exit_status(server->exit_status());
  }
  server->stop();
  other_end.output = server->output();
  return ending;
}

Arguments launch_of(const TestStep& step, const std::optional<Peer>& peer) {
  if (step.kind == Kind::peer_check && peer) {
    return on_peer(*peer, step.command, step.limit);
  }
  if (step.kind == Kind::probe) {
    return step.command;
  }
  if (step.needs_peer && peer) {
    return guarded(on_both(*peer, step.command, step.limit), step.limit);
  }
  return guarded(step.command, step.limit);
}

// Says how a test failed, and quotes its first line that looks like an error, or else its last line with any words.
std::string describe_failure(const CommandRecord& record) {
  constexpr size_t kLongest = 200;
  const std::vector<std::string_view> lines = split_lines(record.output);
  const auto says_something = [](std::string_view line) {
    return std::ranges::any_of(line, [](unsigned char c) { return std::isalpha(c) != 0; });
  };
  auto line = std::ranges::find_if(lines, [](std::string_view text) {
    return contains_any(lower_case(text), "error|couldn't|unable|unsupported|not found|no such|denied|failed");
  });
  for (auto last = lines.end(); line == lines.end() && last != lines.begin();) {
    if (says_something(*--last)) {
      line = last;
    }
  }
  std::string complaint = fmt::format("{} {}", record.name, record.outcome);
  if (record.outcome == "ok") {
    complaint = record.name + " gave no result";
  }
  if (line != lines.end()) {
    complaint += fmt::format(": {}", trim(*line).substr(0, kLongest));
  }
  return complaint;
}

// Parses a test's output as if it had been pasted, so that both are judged alike. Only the results are kept: the
// variables in its command line are ours, and not a job's.
Facts read_results(const CommandRecord& record) {
  Facts results;
  auto parsed = paste::read_text(record.name, fmt::format("$ {}\n{}", record.command, record.output), unix_seconds());
  if (!parsed) {
    return results;
  }
  for (auto& [host, read] : parsed->hosts) {
    std::erase_if(read.gpus, [](const GpuFacts& gpu) { return !gpu.get(GpuDetail::link_loaded); });
    results.absorb({.gpus = std::move(read.gpus),
                    .diag_results = std::move(read.diag_results),
                    .diag_ran = std::move(read.diag_ran),
                    .copy_tests = std::move(read.copy_tests),
                    .copy_faults = std::move(read.copy_faults),
                    .collective_tests = std::move(read.collective_tests),
                    .rdma_tests = std::move(read.rdma_tests),
                    .nccl_logs = std::move(read.nccl_logs)});
  }
  return results;
}

// Changes a tool's GPU numbers to the driver's. A tool counts from 0 among the GPUs that it was shown.
void renumber(const TestPlan& plan, Facts& results) {
  const auto ours = [&](unsigned& gpu) {
    if (gpu < plan.gpus.size()) {
      gpu = plan.gpus[gpu].index.value_or(gpu);
    }
  };
  for (CopyTest& test : results.copy_tests) {
    test.gpus = plan.gpus_in_node;
    for (CopyTest::Cell& cell : test.cells) {
      ours(cell.column);
      if (test.path != CopyTest::Path::host) {
        ours(cell.row);
      }
    }
  }
}

// Completes the results of nccl-tests with what we know of the run. Returns why the run does not count, or else
// nothing.
std::string complete_collective_results(const TestStep& step, const Ending& ending, Facts& results) {
  const bool has_fast_channels = std::ranges::any_of(results.nccl_logs, [&](const NcclLog& log) {
    return std::ranges::any_of(log.transports, [&](const auto& entry) {
      if (step.needs_peer) {
        return entry.first.starts_with("NET/") && entry.first != "NET/Socket";
      }
      return entry.first.starts_with("P2P");
    });
  });
  const auto is_whole = [&](const CollectiveTest& test) { return test.rows.empty() || test.ranks == step.ranks; };
  if (!std::ranges::all_of(results.collective_tests, is_whole)) {
    return fmt::format("{} did not run on {} ranks; across nodes it needs a build with MPI=1", step.name, step.ranks);
  }
  if (!step.control.empty()) {
    // The log of a control run shows the slow path on purpose. If it fails, there is no slow path, which harms no job.
    results.nccl_logs.clear();
    std::erase_if(results.collective_tests,
                  [&](const CollectiveTest& test) { return test.failure || ending.timed_out; });
  } else if (ending.fell_silent && contains(ending.record.output, "NCCL INFO")) {
    const std::vector<std::string_view> lines = split_lines(ending.record.output);
    results.collective_tests.resize(1);
    results.collective_tests.front().stalled = {ending.record.name, lines.size() + 1, std::string(lines.back())};
  }
  for (CollectiveTest& test : results.collective_tests) {
    test.control = step.control;
    test.ranks = step.ranks;
    test.hosts = step.needs_peer ? 2 : 1;
  }
  if (!step.control.empty() && has_fast_channels) {
    return step.control + " did not turn NCCL's fast path off";
  }
  return "";
}

// A probe that hangs cannot say so itself. Its last line names the copy that it had started.
void note_hang(const TestStep& step, Ending& ending) {
  const std::vector<std::string_view> lines = split_lines(ending.record.output);
  if (ending.timed_out && !lines.empty() && lines.back().ends_with(": started")) {
    const std::string path(cut(lines.back(), ":").first);
    ending.record.output += fmt::format("{}: hangs for {}\n", path, rough_duration(to_seconds(step.limit)));
  }
}

// Whether the results describe a failure. If so, an exit status other than 0 adds nothing.
bool describes_a_failure(const Facts& results) {
  return results.diag_ran || !results.copy_faults.empty() ||
         std::ranges::any_of(results.collective_tests,
                             [](const CollectiveTest& test) { return test.failure || test.wrong || test.stalled; }) ||
         std::ranges::any_of(results.rdma_tests, [](const RdmaTest& test) { return test.failure.has_value(); });
}

void add_probe_gaps(const TestStep& step, const Ending& ending, bool has_problem, Facts& results) {
  for (const std::string_view line : split_lines(ending.record.output)) {
    if (contains(line, " is skipped: ")) {
      results.gaps.push_back(Gap::unproved(step.layer, std::string(line)));
    }
  }
  // If CUDA does not start, the reason is reported under the gpu layer.
  if (results.copy_tests.empty() && !has_problem) {
    results.gaps.push_back(Gap::unproved(step.layer, "no copy was measured"));
  }
}

// Fills `outcome.facts` with the results of a step, or with a gap that says why there are none.
void interpret(const TestPlan& plan, const TestStep& step, const Ending& ending, TestOutcome& outcome) {
  Facts& results = outcome.facts = read_results(ending.record);
  std::string problem;
  if (step.kind == Kind::collective) {
    problem = complete_collective_results(step, ending, results);
  }
  if (!problem.empty()) {
    results = Facts();
  }
  if (step.kind == Kind::tool) {
    renumber(plan, results);
  }
  for (RdmaTest& test : results.rdma_tests) {
    test.device = step.nic;
    test.port = step.port;
    test.loopback = !step.needs_peer;
    test.gpu_memory = step.layer == Layer::gdr;
  }
  const bool has_results = results.diag_ran || !results.copy_tests.empty() || !results.copy_faults.empty() ||
                           !results.collective_tests.empty() || !results.rdma_tests.empty();
  if (problem.empty() && (!has_results || (ending.record.outcome != "ok" && !describes_a_failure(results)))) {
    // A test that did not get through all its message sizes gives no usable figure.
    results.collective_tests.clear();
    const CommandRecord& other_end = outcome.records.back();
    if (other_end.outcome != "ok" && contains(ending.record.output, "Couldn't connect")) {
      problem = describe_failure(other_end);
    } else {
      problem = describe_failure(ending.record);
    }
  }
  if (step.kind == Kind::probe) {
    add_probe_gaps(step, ending, !problem.empty(), results);
  }
  const bool lacks_library = contains_any(ending.record.output, "libcuda.so.1: cannot open|Unsupported memory type");
  if (!problem.empty()) {
    results.gaps.push_back({step.layer, problem, step.proves_its_layer(), step.proves_its_layer() && !lacks_library});
  }
}

}  // namespace

TestOutcome run_test(const TestPlan& plan, const TestStep& step, const std::optional<Peer>& peer,
                     const std::string& name, TimePoint deadline) {
  CommandRecord other_end{name + "-server"};
  Ending ending;
  if (step.kind == Kind::rdma) {
    ending = run_pair(step, peer, deadline, other_end);
  } else {
    ending = run_to_end(launch_of(step, peer), step, deadline, nullptr);
  }
  ending.record.name = name;
  if (peer) {
    ending.record.peer = peer->host();
  }
  ending.record.command = as_typed(step.command);
  if (step.kind == Kind::probe) {
    note_hang(step, ending);
  }
  TestOutcome outcome{.records = {ending.record}, .was_cut_short = ending.was_cut_short};
  if (step.kind == Kind::rdma) {
    outcome.records.push_back(std::move(other_end));
  }
  if (step.kind == Kind::peer_check && !ending.was_cut_short && !contains(ending.record.output, kPeerAnswers)) {
    outcome.facts.gaps.push_back(Gap::inconclusive(step.layer, "the check of the " + describe_failure(ending.record)));
  } else if (step.kind != Kind::peer_check && !ending.was_cut_short) {
    interpret(plan, step, ending, outcome);
  }
  return outcome;
}

}  // namespace gpusleuth
