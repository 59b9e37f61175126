#pragma once

#include "agent/workloads/background_task.hpp"

namespace gpusleuth {

// Learns the account of each Slurm job on the node from squeue, which is asked once a job. A job's environment has it
// too, but only root could read that, and the job could name another team there.
class SlurmAccounts {
 public:
  // `squeue` is the program to run. If it is empty, this object does nothing.
  explicit SlurmAccounts(std::string squeue) : squeue_(std::move(squeue)) {}

  // Adds the accounts that are known to the frame's tenants, and asks for the others without waiting.
  void annotate(Frame& frame);

  // Whether squeue is being asked.
  [[nodiscard]] bool is_busy() const { return task_.is_busy(); }

 private:
  struct Answer {
    std::map<std::string, std::string> accounts;  // by job; empty for a job that has none
    std::string problem;                          // why a job is left out; empty if none is
  };

  static Answer ask(const std::string& squeue, const std::set<std::string>& jobs, const Answer& before);

  std::string squeue_;
  std::set<std::string> asked_;
  bool has_warned_ = false;
  BackgroundTask<Answer> task_{"slurm_accounts", Duration::max()};
};

}  // namespace gpusleuth
