#pragma once

#include "agent/billing/slurm_accounts.hpp"
#include "agent/workloads/background_task.hpp"
#include "agent/workloads/kubernetes.hpp"
#include "agent/workloads/local_jobs.hpp"

namespace gpusleuth {

// Says whose each GPU is, from the latest answers. It waits for no server, so a pod is named a tick late.
class WorkloadWatch {
 public:
  WorkloadWatch(const WorkloadSettings& settings, const Folder& root);

  void annotate(Frame& frame);

  // Whether a later frame would know more.
  [[nodiscard]] bool is_busy() const;

 private:
  // For the API server.
  struct Question {
    std::set<PodName> pods;
    std::set<std::string> devices;

    bool operator==(const Question&) const = default;
  };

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
