#pragma once

#include "agent/billing/slurm_accounts.hpp"
#include "agent/workloads/background_task.hpp"
#include "agent/workloads/kubernetes.hpp"
#include "agent/workloads/local_jobs.hpp"

namespace gpusleuth {

// Finds out which jobs and pods use each GPU. It asks on other threads and uses the latest answers, so a pod is named a
// tick late. For one thread.
class WorkloadWatch {
 public:
  WorkloadWatch(const WorkloadSettings& settings, const Folder& root);

  // Sets each GPU's tenants, and adds the status of each place that was asked.
  void annotate(Frame& frame);

  // Whether a later frame would know more.
  [[nodiscard]] bool is_busy() const;

 private:
  // What we want to know from the API server.
  struct Question {
    std::set<PodName> pods;
    std::set<std::string> devices;

    bool operator==(const Question&) const = default;
  };

  // Starts finding the owners of the GPUs' processes, if that is due. Returns whether the processes have changed.
  bool ask_for_owners(const Frame& frame);
  std::vector<PodClaim> ask_kubernetes(bool processes_changed, Frame& frame);
  void ask_about(const Question& question, TimePoint now);

  WorkloadSettings settings_;
  Folder root_;
  std::shared_ptr<OwnerFinder> finder_;
  SlurmAccounts accounts_;
  std::vector<uint32_t> asked_pids_;
  std::map<unsigned, std::vector<Tenant>> tenants_;  // of the last frame, by GPU
  Question asked_;
  bool kubelet_is_behind_ = false;
  std::optional<TimePoint> renewed_;
  BackgroundTask<ProcessOwners> owners_{"process_owners", 1min};
  BackgroundTask<std::vector<MappedJob>> mapping_{"job_mapping", 1min};
  BackgroundTask<std::vector<PodClaim>> kubelet_{"kubelet", 1min};
  BackgroundTask<ClusterFacts> api_server_{"api_server", 30min};
};

}  // namespace gpusleuth
