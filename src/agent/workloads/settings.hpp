#pragma once

#include <string>
#include <vector>

namespace gpusleuth {

// Where the agent learns which job uses each GPU. Most members come from the flag of `serve` with the like name.
struct WorkloadSettings {
  bool from_cgroups = false;  // find Slurm jobs and containers by the processes' cgroups
  bool shows_users = true;
  bool names_containers = true;
  std::string runtime_socket;  // of Docker's API, for the names of containers; empty for none
  std::string mapping_folder;  // of dcgm-exporter's job mapping; empty for none
  std::string squeue;          // the program that names Slurm's accounts; empty for none

  bool kubernetes = false;
  std::string kubelet_socket = "/var/lib/kubelet/pod-resources/kubelet.sock";
  std::vector<std::string> resource_names;  // that count as GPUs, besides NVIDIA's and AMD's
  bool virtual_gpus = false;
  bool dra = false;
  bool pod_uid = false;
  bool pod_labels = false;
  std::vector<std::string> label_patterns;  // of the pod labels to show; empty for all
  std::vector<std::string> cost_labels;     // the pod labels by which costs are summed, as trait keys

  std::string api_server;  // a URL; empty outside a cluster
  std::string service_account = "/var/run/secrets/kubernetes.io/serviceaccount";
  std::string node;  // its name in Kubernetes

  bool operator==(const WorkloadSettings&) const = default;

  // Whether some setting needs details of pods that only the API server has.
  [[nodiscard]] bool asks_for_pods() const {
    return kubernetes && (pod_uid || pod_labels || virtual_gpus || !cost_labels.empty());
  }
};

}  // namespace gpusleuth
