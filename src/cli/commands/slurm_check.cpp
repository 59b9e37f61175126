#include "cli/commands/slurm_check.hpp"

#include <thread>

#include "acting/self_check.hpp"
#include "acting/slurm/slurm_commands.hpp"
#include "acting/slurm/slurm_scheduler.hpp"
#include "base/log.hpp"
#include "cli/flags/examination_flags.hpp"
#include "cli/flags/policy_flags.hpp"
#include "diagnosis/diagnoser.hpp"

namespace gpusleuth {
namespace {

constexpr int kExitRefuseJob = 10;

constexpr auto kSlurmCheckFlags = std::to_array<Flag>({
    {"node", "", "SLURMD_NODENAME", "NAME", "This node, as Slurm names it. Default: the host's short name"},
    {"job", "", "", "ID", "The job that is about to start"},
    {"fail-on", "", "GPUSLEUTH_FAIL_ON", "SEVERITY", "critical (default) or warning"},
    {"timeout", "", "", "DURATION", "How long the examination may take"},
    kDryRunFlag,
    kMaxOutFlag,
    kMaxFaultsFlag,
    kFaultWindowFlag,
    kExpectGpusFlag,
    kIgnoreFlag,
    kAgentFlag,
    kDataDirFlag,
    kRootFlag,
});

// The rules act on critical faults only, so a warning that is to count becomes one.
void count_warnings(acting::SelfCheck& request) {
  if (acting::critical_fault(request.check) != nullptr) {
    return;
  }
  if (const auto warning = std::ranges::find_if(request.check.findings, acting::is_node_fault);
      warning != request.check.findings.end()) {
    warning->severity = Severity::critical;
    request.stays_out = true;
  }
}

Result<acting::SelfCheck> check_this_node(const Options& options, Duration shortest_timeout) {
  auto plan = read_examination(options);
  if (!plan) {
    return fail(plan.error());
  }
  plan->is_gate = true;
  plan->timeout = std::max(plan->timeout, shortest_timeout);
  acting::SelfCheck request{.node = option_text(options, "node")};
  if (request.node.empty()) {
    request.node = cut(plan->hostname, ".").first;
  }
  std::vector<doctor::IgnoreRule> ignored;
  Verdict fail_on = Verdict::critical;
  OptionReader reader(options);
  reader.read("ignore", ignored, doctor::parse_ignore_rules);
  reader.read("fail-on", fail_on, parse_fail_on);
  reader.read("dry-run", request.is_dry_run, parse_boolean);
  read_limits(reader, request.policy);
  return reader.status().and_then([&] { return check_node(*plan); }).map([&](Facts facts) {
    const size_t listed_gpus = facts.gpus.size();
    if (facts.uptime) {
      request.check.boot_time = unix_seconds() - *facts.uptime;
    }
    request.check.findings = diagnose_facts({std::move(facts)}, ignored).findings;
    request.check.gpus = acting::count_gpus(listed_gpus, request.check.findings);
    if (fail_on == Verdict::warning) {
      count_warnings(request);
    }
    return request;
  });
}

// A short examination cannot tell a driver that hangs from one that is slow, as without persistence mode.
Result<acting::SelfCheck> check_and_confirm(const Options& options) {
  constexpr Duration kSlowestSoundDriver = 30s;
  auto request = check_this_node(options, {});
  if (!request) {
    return request;
  }
  const Finding* fault = acting::critical_fault(request->check);
  if (fault != nullptr && !fault->past &&
      (fault->id == FindingId::gpu_hang || fault->id == FindingId::gpu_driver_error)) {
    return check_this_node(options, kSlowestSoundDriver);
  }
  return request;
}

// Where a prolog fails, Slurm requeues the job and holds it until somebody releases it. So the prolog fails only for a
// job that Slurm would not requeue. Slurm also drains the node then, so the node must be out of service already.
Result<int> keep_job_off(const std::string& id, bool is_node_out) {
  const auto job = acting::show_slurm_job(id);
  if (job && !job->can_be_requeued && !is_node_out) {
    log::warning("Job {} starts, since it cannot be requeued.", id);
    return 0;
  }
  if (job && !job->can_be_requeued) {
    log::warning("Job {} is refused, since it cannot be requeued.", id);
    return kExitRefuseJob;
  }
  if (const Status requeued = job.and_then(acting::requeue_slurm_job); !requeued) {
    return fail("job {} was not requeued: {}", id, requeued.error().message);
  }
  log::warning("Job {} is requeued.", id);
  // slurmd starts the job when the prolog ends, unless slurmctld's message has come by then.
  std::this_thread::sleep_for(2s);
  return 0;
}

Result<int> run_slurm_check(const Invocation& call) {
  acting::use_the_slurm_that_started_us();
  const auto request = check_and_confirm(call.options);
  if (!request) {
    return fail_at("the node was not checked", request.error());
  }
  const Finding* fault = acting::critical_fault(request->check);
  if (fault == nullptr) {
    return 0;
  }
  acting::SlurmScheduler slurm({}, request->node);
  const auto outcome = acting::take_self_out(slurm, *request);
  if (!outcome) {
    return fail("{} could not be drained: {}. Its fault is {}", request->node, outcome.error().message,
                acting::describe_fault(*fault));
  }
  log::warning("{}", outcome->message);
  const std::string job = option_text(call.options, "job");
  // If the node stays in service despite its fault, a requeued job would only come back to it.
  if (job.empty() || request->is_dry_run || !(outcome->is_out || outcome->is_starting)) {
    return 0;
  }
  return keep_job_off(job, outcome->is_out);
}

}  // namespace

Command slurm_check_command() { return {"slurm-check", "", "", kSlurmCheckFlags, run_slurm_check}; }

}  // namespace gpusleuth
