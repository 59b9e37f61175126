#include "doctor/jobs/training_rules.hpp"

#include <fmt/core.h>

#include "doctor/jobs/job_rules.hpp"

namespace gpusleuth::doctor {

std::optional<Finding> judge_loss(const JobLog& log, bool has_failed) {
  // With fp16 a step may overflow and be skipped.
  const LossHistory& loss = log.loss;
  const size_t fewest_bad_lines = has_failed ? 1 : 2;
  if (loss.bad_lines < fewest_bad_lines) {
    return std::nullopt;
  }
  Finding finding =
      job_finding(FindingId::job_nan, "the loss became NaN or infinite, and did not recover", {*loss.first_bad});
  if (loss.last_finite) {
    finding.evidence.push_back(*loss.last_finite);
  } else {
    finding.summary = "the loss was NaN or infinite from the first step on";
    finding.action =
        "Look for NaN in the inputs, for batches whose labels are all masked, and for weights that were not "
        "initialised. With fp16, try bf16.";
  }
  finding.blame = Blame::code;
  finding.retry_can_help = false;
  return finding;
}

std::optional<Finding> judge_data_wait(const JobLog& log) {
  constexpr size_t kFewestLines = 3;
  constexpr double kLeastShare = 0.5;
  const DataWait& wait = log.data_wait;
  if (wait.lines < kFewestLines || wait.median_share < kLeastShare) {
    return std::nullopt;
  }
  Finding finding =
      job_finding(FindingId::code_input,
                  fmt::format("the log's own timings show that a step waits for its data for {:.0f}% of its time",
                              100 * wait.median_share),
                  {wait.example});
  finding.action =
      "If the node has idle CPUs, give the DataLoader more workers. If it has none, copy the data to a local disk or "
      "prepare it beforehand. gpusleuth run shows whether the CPUs or the storage are the limit.";
  finding.blame = Blame::either;
  return finding;
}

}  // namespace gpusleuth::doctor
