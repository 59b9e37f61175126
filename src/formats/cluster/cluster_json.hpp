#pragma once

// Reads the few fields that we need from the JSON replies of Kubernetes's API server and of Docker. A field that is
// missing reads as empty. A function that returns a Result fails if the reply is not the kind of object that it
// expects.

#include <string_view>

#include "base/error.hpp"
#include "model/billing/tenant.hpp"

namespace gpusleuth {

// Reads a Pod's uid, its labels and the names of its containers.
Result<PodDetails> parse_pod(std::string_view json);

// A GPU or a MIG instance that a DRA driver offers in a ResourceSlice.
struct SliceDevice {
  std::string uuid;         // empty for a MIG instance that is made on demand
  std::string mig_profile;  // empty for a whole GPU
  std::string parent_uuid;  // likewise
};

// By "POOL/DEVICE".
using SliceDevices = std::map<std::string, SliceDevice>;
Result<SliceDevices> parse_resource_slices(std::string_view json);

// One page of a list that the API server returns in pages.
template <class Item>
struct ListPage {
  std::vector<Item> items;
  std::string next;  // the token that asks for the next page; empty on the last
};

// One entry of a Node's status.conditions. Its times are in RFC 3339.
struct NodeCondition {
  std::string status;  // True, False or Unknown
  std::string reason;
  std::string message;
  std::string heartbeat_time;
  std::string transition_time;
};

struct ClusterNode {
  std::string name;
  std::string version;  // its resourceVersion, which changes with every write to it
  bool is_cordoned = false;
  std::vector<std::string> cordoned_by;  // the field managers that own spec.unschedulable
  LabelMap annotations;
  std::map<std::string, NodeCondition> conditions;  // by type
};

Result<ListPage<ClusterNode>> parse_nodes(std::string_view json);

// Where a pod runs.
struct PlacedPod {
  std::string node;
  std::string address;  // empty unless the pod is running and not being deleted
};

Result<ListPage<PlacedPod>> parse_pods(std::string_view json);

// Returns the message in a reply that refuses a request, or "" if there is none.
std::string parse_refusal(std::string_view json);

// Returns the container's name from `docker inspect` or config.v2.json, or "" if there is none.
std::string parse_container_name(std::string_view json);

}  // namespace gpusleuth
