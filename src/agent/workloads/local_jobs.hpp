#pragma once

#include "agent/workloads/settings.hpp"
#include "model/billing/tenant.hpp"
#include "sources/node/gpu_users.hpp"

// Any of this may wait, for a daemon, a directory server or NFS.
namespace gpusleuth {

using ProcessOwners = std::map<uint32_t, ProcessOwner>;  // by process id

// Finds the Slurm job, pod or container that each process belongs to, from its cgroup. For one thread at a time.
class OwnerFinder {
 public:
  OwnerFinder(WorkloadSettings settings, const Folder& root)
      : settings_(std::move(settings)), root_(root), namer_(root) {}

  // A process of the last call that has ended keeps its owner while its Slurm job lasts. Fails if /proc hides the
  // processes of other users.
  Result<ProcessOwners> find(const std::vector<uint32_t>& pids);

 private:
  void name_container(ProcessOwner& owner) const;
  [[nodiscard]] std::optional<ProcessOwner> job_of_ended(uint32_t pid) const;

  WorkloadSettings settings_;
  Folder root_;
  ProcessNamer namer_;
  ProcessOwners jobs_;                              // of the last call
  std::map<std::string, ProcessOwner> containers_;  // those that run, by id
};

// Reads dcgm-exporter's job mapping: a file for each GPU or instance, named "0" or "0.3", with a job on each line.
Result<std::vector<MappedJob>> read_job_mapping(const Folder& folder);

}  // namespace gpusleuth
