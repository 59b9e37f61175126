#include "agent/node/active_check.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "diagnosis/diagnoser.hpp"
#include "model/facts/measurement.hpp"
#include "probes/second_run.hpp"
#include "probes/test_process.hpp"
#include "probes/test_run.hpp"
#include "sources/amd/amd_topology.hpp"

namespace gpusleuth {
namespace {

bool has_processes(const GpuFacts& gpu) { return gpu.users && !gpu.users->empty(); }

bool is_gpu_busy(const GpuFacts& gpu) {
  constexpr double kMoreThanAScreen = 10;  // percent; driving a display takes less
  return gpu.get(GpuDetail::peak_util) >= kMoreThanAScreen;
}

// Says how the GPU is in use; empty if it is free. Memory and utilisation count too, because inside a container the
// processes of other containers are not listed.
std::string why_in_use(const GpuFacts& gpu) {
  constexpr double kMoreThanTheDriverMib = 2048;
  if (gpu.users && !gpu.users->empty()) {
    return fmt::format("has process {}", gpu.users->front().pid);
  }
  if (gpu.get(Field::fb_used) > kMoreThanTheDriverMib) {
    return fmt::format("has {:.0f} MiB in use", gpu.get(Field::fb_used).value_or(0));
  }
  if (is_gpu_busy(gpu)) {
    return "is busy";
  }
  return "";
}

// Says why the tests must not run; empty if they may.
std::string refusal(const TestPlan& plan, const TestSettings& settings) {
  const auto in_use = [](const GpuFacts& gpu) { return !why_in_use(gpu).empty(); };
  const auto first = std::ranges::find_if(plan.gpus, in_use);
  if (first == plan.gpus.end() || settings.force) {
    return "";
  }
  std::string use = why_in_use(*first);
  if (const auto others = std::count_if(first + 1, plan.gpus.end(), in_use); others > 0) {
    use += fmt::format(" ({} more in use)", others);
  }
  return fmt::format("GPU {} {}, and the tests would disturb it; choose free GPUs with --gpus, or pass --force",
                     first->index.value_or(0), use);
}

// A failure that is certain at once, such as wrong data, needs no second run.
bool wants_second_run(const Finding& finding) {
  using enum FindingId;
  constexpr std::array kIds{gpu_low_bandwidth, pcie_low_bandwidth,  p2p_low_bandwidth,     rdma_low_bandwidth,
                            nccl_low_busbw,    pcie_speed_degraded, nccl_fast_path_unused, gpu_hang,
                            nccl_timeout,      nccl_error,          rdma_link_errors};
  return finding.severity > Severity::info && std::ranges::count(kIds, finding.id) > 0;
}

// Runs the steps of a plan in order, and repeats once each step whose result is bad but may be chance.
class ActiveTestRun {
 public:
  ActiveTestRun(const Facts& node, const TestPlan& plan, const ActiveCheckOptions& active, TimePoint deadline)
      : node_(node), plan_(plan), active_(active), deadline_(deadline), runs_(plan.steps.size()) {}

  void run() {
    std::optional<Layer> layer;
    for (size_t at = 0; at < plan_.steps.size(); ++at) {
      const TestStep& step = plan_.steps[at];
      // The NICs of a layer are siblings, so all are measured before any is judged.
      if (step.layer != layer || step.kind != TestStep::Kind::rdma) {
        measure_again();
        // A control run is most of use after a result that fails.
        if (step.control.empty()) {
          stop_at_failure(step.layer);
        }
      }
      layer = step.layer;
      if (const auto gap = reason_to_skip(at)) {
        runs_[at].results.gaps.push_back(*gap);
      } else {
        runs_[at].results = measure(at, step.name);
      }
    }
    measure_again();
  }

  void add_results(Facts& facts) const {
    for (const Run& run : runs_) {
      facts.absorb(run.results);
    }
    facts.absorb({.gaps = plan_.gaps});
    facts.baseline = active_.baseline;
    facts.was_tested = true;
  }

  std::vector<CommandRecord> records;
  bool peer_is_busy = false;

 private:
  struct Run {
    Facts results;
    bool was_repeated = false;
  };

  struct Stop {
    std::string why;
    bool is_mishap = false;  // the time ran out or a signal came; else a layer failed
  };

  [[nodiscard]] Report judge() const {
    Facts facts = node_;
    add_results(facts);
    return diagnose_facts({std::move(facts)}, active_.ignored);
  }

  void stop_at_failure(Layer next) {
    if (active_.tests.keep_going || stop_) {
      return;
    }
    const auto layer_results = judge().layer_results;
    for (size_t at = 0; at <= static_cast<size_t>(next) && !stop_; ++at) {
      if (layer_results.by_layer.at(at).status == LayerStatus::fail) {
        stop_ = Stop{
            fmt::format("the tests stopped at the {} layer; pass --keep-going to run the rest", kLayerNames.at(at))};
      }
    }
  }

  // Returns why this step is skipped, or nothing if it should run.
  [[nodiscard]] std::optional<Gap> reason_to_skip(size_t at) {
    const TestStep& step = plan_.steps[at];
    if (!stop_ && (interruption() != 0 || Clock::now() >= deadline_)) {
      stop_ = cut_short();
    }
    if (stop_) {
      return Gap{step.layer, stop_->why, step.proves_its_layer(), stop_->is_mishap};
    }
    if (!step.skipped.empty()) {
      return Gap{step.layer, step.skipped, step.proves_its_layer()};
    }
    if (step.needs_peer && !peer_problem_.empty()) {
      return Gap::inconclusive(step.layer, peer_problem_);
    }
    if (step.needs_peer && peer_is_busy && !active_.tests.force) {
      return Gap::inconclusive(step.layer, "the peer's GPUs have processes; --force tests it anyway");
    }
    // A control run follows the one that it is compared with.
    if (!step.control.empty() && measurements_of(runs_[at - 1].results).empty()) {
      return Gap{step.layer, "the control run was skipped, because there is no result to compare it with"};
    }
    return std::nullopt;
  }

  static Stop cut_short() {
    if (interruption() != 0) {
      return {"the tests were interrupted", true};
    }
    return {"--timeout left no time for the tests", true};
  }

  Facts measure(size_t at, const std::string& name) {
    const TestStep& step = plan_.steps[at];
    const auto can_run = [](const TestStep& one) { return one.skipped.empty(); };
    log::info("[{}/{}] {}: {}, about {}", std::ranges::count_if(std::span(plan_.steps).first(at + 1), can_run),
              std::ranges::count_if(plan_.steps, can_run), name_of(step.layer), name,
              rough_duration(to_seconds(step.expected)));
    TestOutcome outcome = run_test(plan_, step, active_.tests.peer, name, deadline_);
    if (outcome.was_cut_short) {
      stop_ = cut_short();
      outcome.facts.gaps.push_back(Gap::inconclusive(step.layer, stop_->why));
    } else if (step.kind == TestStep::Kind::peer_check) {
      const std::string_view pids = cut(cut(outcome.records.front().output, kPeerAnswers).second, "\n").first;
      peer_problem_.clear();
      if (!outcome.facts.gaps.empty()) {
        peer_problem_ = outcome.facts.gaps.front().text;
      }
      peer_is_busy = leading_number(trim(pids)).has_value();
    }
    for (const auto& [test, figures] : summarize_measurements(outcome.facts)) {
      log::info("    {}: {}", test, figures);
    }
    std::ranges::move(outcome.records, std::back_inserter(records));
    return std::move(outcome.facts);
  }

  // Returns a step that should be repeated and has not been yet.
  [[nodiscard]] std::optional<size_t> find_step_to_repeat() const {
    for (const Finding& finding : judge().findings) {
      if (!wants_second_run(finding)) {
        continue;
      }
      for (const Evidence& evidence : finding.evidence) {
        const auto at =
            static_cast<size_t>(std::ranges::find(plan_.steps, evidence.source, &TestStep::name) - plan_.steps.begin());
        if (at < runs_.size() && !runs_[at].was_repeated) {
          return at;
        }
      }
    }
    return std::nullopt;
  }

  void measure_again() {
    while (const auto at = find_step_to_repeat()) {
      const TestStep& step = plan_.steps[*at];
      Run& run = runs_[*at];
      run.was_repeated = true;
      Facts second;
      if (!stop_ || !stop_->is_mishap) {
        second = measure(*at, step.name + "-again");
      }
      if (stop_ && stop_->is_mishap) {
        run.results = certain_part(std::move(run.results));
        run.results.gaps.push_back(Gap::inconclusive(step.layer, stop_->why));
      } else {
        run.results = confirmed(run.results, std::move(second));
      }
    }
  }

  const Facts& node_;
  const TestPlan& plan_;
  const ActiveCheckOptions& active_;
  TimePoint deadline_;
  std::vector<Run> runs_;  // by step
  std::optional<Stop> stop_;
  std::string peer_problem_;
};

Result<TestPlan> plan_active_tests(const Facts& node, TestSettings settings) {
  for (const AmdPartition& partition : find_kfd_partitions(Folder(settings.root))) {
    settings.hip_order.push_back(partition.node.location);
  }
  return plan_tests(node, settings);
}

NodeCheckOptions first_check_options(NodeCheckOptions passive, const ActiveCheckOptions& active) {
  passive.timeout = std::min<Duration>(NodeCheckOptions().timeout, active.timeout.value_or(1h) / 4);
  // The check after the tests must still see the growth of counters that this one sees.
  passive.remembers = false;
  return passive;
}

}  // namespace

Result<std::string> preview_tests(const NodeCheckOptions& passive, const ActiveCheckOptions& active) {
  const auto plan = check_node(first_check_options(passive, active)).and_then([&](const Facts& node) {
    return plan_active_tests(node, active.tests);
  });
  if (!plan) {
    return fail(plan.error());
  }
  std::string text = describe_plan(*plan, active.tests);
  if (const std::string refused = refusal(*plan, active.tests); !refused.empty()) {
    text += "It would refuse now: " + refused + ".\n";
  }
  return text;
}

Result<TestedNode> test_node(const NodeCheckOptions& passive, const ActiveCheckOptions& active) {
  TimePoint deadline = TimePoint::max();
  if (active.timeout) {
    // Stopping a test and checking the node again take a few seconds.
    deadline = Clock::now() + *active.timeout - std::min<Duration>(*active.timeout / 4, 10s);
  }
  NodeCheckOptions check = first_check_options(passive, active);
  auto before = check_node(check);
  auto plan = before.and_then([&](const Facts& node) { return plan_active_tests(node, active.tests); });
  if (!plan) {
    return fail(plan.error());
  }
  if (const std::string refused = refusal(*plan, active.tests); !refused.empty()) {
    before->gaps.push_back({Layer::gpu, refused});
    if (passive.is_gate) {
      return Result<TestedNode>(TestedNode{std::move(*before)});
    }
    return fail("{}", refused);
  }
  before->contended = std::ranges::any_of(plan->gpus, is_gpu_busy);
  catch_interruptions();
  ActiveTestRun run(*before, *plan, active, deadline);
  run.run();

  check.remembers = passive.remembers;
  check.earlier = std::make_shared<Facts>(*before);
  Facts facts = *before;
  if (!run.records.empty() && interruption() == 0) {
    facts = check_node(check).value_or(*before);
  }
  // A job may have started meanwhile. A test of ours that cannot be killed looks the same, but has left its hang.
  const bool has_newcomer = !active.tests.force && std::ranges::any_of(facts.gpus, [&](const GpuFacts& gpu) {
    return has_processes(gpu) && std::ranges::count(plan->gpus, gpu.index, &GpuFacts::index) > 0;
  });
  run.add_results(facts);
  facts.contended =
      before->contended || (run.peer_is_busy && active.tests.force) || (has_newcomer && facts.copy_faults.empty());
  return TestedNode{std::move(facts), std::move(run.records)};
}

}  // namespace gpusleuth
