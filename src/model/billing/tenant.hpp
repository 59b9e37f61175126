#pragma once

// Which jobs use a GPU, and the records from which the agent learns that.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace gpusleuth {

using LabelMap = std::map<std::string, std::string>;

// A job that uses a GPU, or an instance of it.
struct Tenant {
  std::optional<unsigned> instance;  // the MIG instance or AMD partition; absent for the whole GPU
  std::string workload;              // "namespace/pod", "job 123" or a container's name
  std::string user;
  LabelMap labels;      // under dcgm-exporter's names
  LabelMap pod_labels;  // the pod's labels, under their own names
  std::vector<uint32_t> pids;
  std::set<std::string> steps;  // of a Slurm job
  bool is_claimed = false;      // the kubelet has given it the device
  bool is_copied = false;       // dcgm-exporter repeats a shared GPU's series for such a tenant
  LabelMap billed_to{};         // its Slurm account and the labels of --cost-labels, by trait key

  // Returns that one of `labels`, or an empty string.
  [[nodiscard]] std::string label(const std::string& name) const {
    const auto found = labels.find(name);
    if (found == labels.end()) {
      return "";
    }
    return found->second;
  }
};

struct PodName {
  std::string space;  // the namespace
  std::string pod;

  auto operator<=>(const PodName&) const = default;
};

// The Slurm job, pod or container that a process's cgroup names. Fields that do not apply are empty.
struct ProcessOwner {
  bool is_known = false;  // the cgroup could be read
  std::string slurm_job;
  std::string slurm_step;
  std::string job_folder;  // the job's own cgroup, under /sys/fs/cgroup
  std::string user;        // of that job
  std::string pod_uid;
  std::string container_id;
  PodName pod;            // empty unless the UID could be looked up
  std::string container;  // likewise
};

// A GPU or a part of one, as a device plugin or a DRA driver names it.
struct DeviceName {
  std::string gpu;  // a UUID, a MIG device's UUID, a PCI address or "nvidia0"
  std::optional<unsigned> instance;
  std::string share;  // the number of a time slice

  // Of a MIG instance that is made on demand, and so has no UUID or number that is known beforehand.
  std::string mig_profile;
  std::optional<unsigned> first_slice;

  bool operator==(const DeviceName&) const = default;
};

// A device that the kubelet has given to a container.
struct PodClaim {
  PodName pod;
  std::string container;
  std::string resource;  // of a device plugin, or a DRA driver
  std::string id;        // as the plugin or the driver names the device
  LabelMap dra_labels;   // empty for a device plugin's
  DeviceName device;
};

// What the API server knows of a pod.
struct PodDetails {
  std::string uid;
  LabelMap labels;
  std::map<std::string, std::string> containers;  // names by id
  LabelMap billed_to{};                           // the labels of --cost-labels, by their traits
};

// A line of dcgm-exporter's job mapping folder.
struct MappedJob {
  unsigned gpu = 0;
  std::optional<unsigned> instance;
  std::string job;
};

}  // namespace gpusleuth
