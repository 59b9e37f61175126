#pragma once

#include <memory>

#include "acting/scheduler.hpp"

namespace gpusleuth::acting {

struct KubernetesSettings {
  std::string api_server;       // a URL
  std::string service_account;  // a folder with the files token and ca.crt
  std::string space;            // the namespace of the agents' pods
  std::string pod_selector = "app.kubernetes.io/name=gpusleuth";
  std::string node_selector;
  Url agent;  // the agents' scheme and port; each pod's address is the host
};

// A GPU node is one that has an agent's pod, or has had one. Its record is the annotation gpusleuth/record. A cordon is
// ours if the record says so, and the API server names no other manager of spec.unschedulable.
std::unique_ptr<Scheduler> make_kubernetes_scheduler(KubernetesSettings settings);

}  // namespace gpusleuth::acting
