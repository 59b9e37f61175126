#include "agent/billing/slurm_accounts.hpp"

#include "base/log.hpp"
#include "base/strings/secrets.hpp"
#include "base/system/command_output.hpp"
#include "base/text.hpp"
#include "formats/cluster/squeue_accounts.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth {
namespace {

constexpr auto kJobLabel = "hpc_job";
// The time between attempts for a job whose account Slurm did not give.
constexpr Duration kRest = 1min;

// With several jobs in one call, squeue would fetch all jobs of the cluster.
Result<std::string> ask_for_account(const std::string& squeue, const std::string& job) {
  constexpr size_t kLargestOutput = 65536;
  std::string output;
  const auto keep = [&](std::string_view piece) { output += piece.substr(0, kLargestOutput - output.size()); };
  const std::vector<std::string> command{squeue, "--noheader", "--states=all", "--jobs=" + job,
                                         fmt::format("--format={}", kSqueueAccountFormat)};
  const Result<CommandEnd> end = run_command(command, Clock::now() + 10s, keep);
  if (!end) {
    return fail(end.error());
  }
  if (auto account = parse_squeue_account(output, job)) {
    return mask_secrets(*account);
  }
  if (end->timed_out) {
    return fail("{} does not answer", squeue);
  }
  std::string reason = mask_secrets(cut(trim(output), "\n").first);
  if (reason.empty()) {
    reason = "Slurm's PrivateData may hide it";
  }
  return fail("{} does not show job {}: {}", squeue, job, reason);
}

}  // namespace

SlurmAccounts::Answer SlurmAccounts::ask(const std::string& squeue, const std::set<std::string>& jobs,
                                         const Answer& before) {
  Answer answer;
  for (const std::string& job : jobs) {
    if (const auto known = before.accounts.find(job); known != before.accounts.end()) {
      answer.accounts[job] = known->second;
    } else if (const auto account = ask_for_account(squeue, job)) {
      answer.accounts[job] = *account;
    } else {
      answer.problem = account.error().message;
    }
  }
  return answer;
}

void SlurmAccounts::annotate(Frame& frame) {
  if (squeue_.empty()) {
    return;
  }
  const bool was_busy = task_.is_busy();
  const std::shared_ptr<const Answer> answer = task_.answer();
  std::set<std::string> jobs;
  bool lacks_one = false;
  bool has_new_job = false;
  for (Gpu& gpu : frame.gpus) {
    for (Tenant& tenant : gpu.tenants) {
      const std::string job = tenant.label(kJobLabel);
      if (!is_slurm_job_id(job)) {
        continue;
      }
      jobs.insert(job);
      if (const auto known = answer->accounts.find(job); known == answer->accounts.end()) {
        lacks_one = true;
        has_new_job = has_new_job || !asked_.contains(job);
      } else if (!known->second.empty()) {
        tenant.billed_to[traits::kAccount] = known->second;
      }
    }
  }
  if (!answer->problem.empty() && !has_warned_) {
    log::notice("Jobs are billed to no account until Slurm names it: {}", answer->problem);
  }
  has_warned_ = !answer->problem.empty();
  if (!lacks_one || was_busy) {
    return;
  }
  const Duration rest = has_new_job ? 0s : kRest;
  if (task_.start(rest, [squeue = squeue_, jobs, answer] { return ask(squeue, jobs, *answer); })) {
    asked_ = jobs;
  }
}

}  // namespace gpusleuth
