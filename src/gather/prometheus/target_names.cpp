#include "gather/prometheus/target_names.hpp"

#include "base/text.hpp"
#include "fleet/exporter_points.hpp"

namespace gpusleuth::gather {
namespace {

std::string address_of(const SeriesLabels& labels) {
  std::string instance = labels.first_of("instance");
  const size_t colon = instance.rfind(':');
  if (colon != std::string::npos && parse_number<uint16_t>(instance.substr(colon + 1))) {
    return instance.substr(0, colon);
  }
  return instance;
}

std::string short_name(const std::string& name) {
  const bool is_address = name.find_first_not_of("0123456789.") == std::string::npos;
  if (is_address) {
    return name;
  }
  return lower_case(cut(name, ".").first);
}

}  // namespace

std::string TargetNames::name_in(const SeriesLabels& labels) const {
  std::string name = labels.first_of(host_label_);
  if (name.empty()) {
    name = fleet::host_named_by(labels);
  }
  if (name.empty()) {
    name = address_of(labels);
  }
  // Tunnels put many nodes on one address.
  if (is_one_of(name, "localhost 127.0.0.1 [::1]")) {
    return labels.first_of("instance");
  }
  return name;
}

std::string TargetNames::of_gpu(const SeriesLabels& labels) {
  const std::string host = name_in(labels);
  gpu_jobs_.insert(labels.first_of("job"));
  if (std::exchange(instances_[labels.first_of("instance")], host) != host) {
    for (const std::string& alias : {host, short_name(host), address_of(labels), short_name(address_of(labels)),
                                     labels.first_of("kubernetes_node node node_name")}) {
      std::string& known = aliases_.try_emplace(alias, host).first->second;
      if (known != host) {
        known.clear();
      }
    }
  }
  return host;
}

void TargetNames::learn_own_name(const SeriesLabels& labels) {
  own_names_[labels.first_of("instance")] = labels.first_of("nodename");
}

std::string TargetNames::of_other(const SeriesLabels& labels) const {
  const std::string instance = labels.first_of("instance");
  if (const auto same = instances_.find(instance); same != instances_.end() && !instance.empty()) {
    return same->second;
  }
  std::string own_name;
  if (const auto own = own_names_.find(instance); own != own_names_.end()) {
    own_name = own->second;
  }
  // Many nodes may share a loopback address, so it is not used for a node that has reported its name.
  std::string address = address_of(labels);
  if (!own_name.empty() && is_one_of(address, "localhost 127.0.0.1 [::1]")) {
    address.clear();
  }
  for (const std::string& alias : {labels.first_of(host_label_), fleet::host_named_by(labels), own_name,
                                   short_name(own_name), address, short_name(address)}) {
    if (const auto found = aliases_.find(alias); !alias.empty() && found != aliases_.end() && !found->second.empty()) {
      return found->second;
    }
  }
  return "";
}

std::string TargetNames::of_target(const SeriesLabels& labels) const {
  const auto same = instances_.find(labels.first_of("instance"));
  if (same != instances_.end()) {
    return same->second;
  }
  return name_in(labels);
}

}  // namespace gpusleuth::gather
