#pragma once

// The little that we need of the answers of Kubernetes's API server and of Docker.

#include <string_view>

#include "base/error.hpp"
#include "model/billing/tenant.hpp"

namespace gpusleuth {

Result<PodDetails> parse_pod(std::string_view json);

struct SliceDevice {
  std::string uuid;         // empty for a MIG instance that is made on demand
  std::string mig_profile;  // empty for a whole GPU
  std::string parent_uuid;  // likewise
};

// By "POOL/DEVICE".
using SliceDevices = std::map<std::string, SliceDevice>;
Result<SliceDevices> parse_resource_slices(std::string_view json);

// One part of a list that the API server gives in parts.
template <class Item>
struct ListPage {
  std::vector<Item> items;
  std::string next;  // the token that asks for the next part; empty after the last
};

struct NodeCondition {
  std::string status;  // True, False or Unknown
  std::string reason;
  std::string message;
  std::string heartbeat_time;
  std::string transition_time;
};

struct ClusterNode {
  std::string name;
  std::string version;  // changes with every write to it
  bool is_cordoned = false;
  std::vector<std::string> cordoned_by;  // the field managers that own spec.unschedulable
  LabelMap annotations;
  std::map<std::string, NodeCondition> conditions;  // by type
};

Result<ListPage<ClusterNode>> parse_nodes(std::string_view json);

struct PlacedPod {
  std::string node;
  std::string address;  // empty unless it runs, and is not being deleted
};

Result<ListPage<PlacedPod>> parse_pods(std::string_view json);

// The server's own words in a refusal. Empty if there are none.
std::string parse_refusal(std::string_view json);

// From an inspection, or Docker's config.v2.json. Empty if there is none.
std::string parse_container_name(std::string_view json);

}  // namespace gpusleuth
