#pragma once

#include <string>
#include <vector>

namespace gpusleuth {

struct WorkloadSettings {
  bool from_cgroups = false;  // Slurm jobs and containers
  bool shows_users = true;
  bool names_containers = true;
  std::string runtime_socket;
  std::string mapping_folder;
  std::string squeue;  // the program that names Slurm's accounts; empty for none

  bool kubernetes = false;
  std::string kubelet_socket = "/var/lib/kubelet/pod-resources/kubelet.sock";
  std::vector<std::string> resource_names;  // beside NVIDIA's and AMD's
  bool virtual_gpus = false;
  bool dra = false;
  bool pod_uid = false;
  bool pod_labels = false;
  std::vector<std::string> label_patterns;
  std::vector<std::string> cost_labels;  // as traits

  std::string api_server;  // a URL; empty outside a cluster
  std::string service_account = "/var/run/secrets/kubernetes.io/serviceaccount";
  std::string node;

  bool operator==(const WorkloadSettings&) const = default;

  [[nodiscard]] bool asks_for_pods() const {
    return kubernetes && (pod_uid || pod_labels || virtual_gpus || !cost_labels.empty());
  }
};

}  // namespace gpusleuth
