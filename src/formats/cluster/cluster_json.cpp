#include "formats/cluster/cluster_json.hpp"

#include <nlohmann/json.hpp>

#include "base/json_member.hpp"
#include "base/text.hpp"

namespace gpusleuth {
namespace {

using Json = nlohmann::json;

// Follows the keys through nested objects. Returns a JSON null if any is missing.
const Json& at(const Json& json, std::initializer_list<const char*> path) {
  const Json* place = &json;
  for (const char* key : path) {
    place = &member(*place, key);
  }
  return *place;
}

std::string text(const Json& json) {
  if (!json.is_string()) {
    return "";
  }
  return json.get<std::string>();
}

// Drops a pod's specification and history while parsing: they are most of the reply, and may hold secrets.
Json parse(std::string_view json) {
  const auto keeps = [](int depth, Json::parse_event_t event, const Json& parsed) {
    constexpr int kDeepest = 16;
    const bool is_bulk = event == Json::parse_event_t::key && depth <= 2 &&
                         is_one_of(text(parsed), "managedFields annotations containers Config");
    return depth < kDeepest && !is_bulk;
  };
  return Json::parse(json, keeps, false);
}

template <class Item>
Result<ListPage<Item>> parse_page(std::string_view json, std::string_view kind, Item (*read)(const Json&)) {
  const Json list = parse(json);
  if (text(at(list, {"kind"})) != kind || !at(list, {"items"}).is_array()) {
    return fail("the reply is not a {}", kind);
  }
  ListPage<Item> page{.next = text(at(list, {"metadata", "continue"}))};
  for (const Json& item : list["items"]) {
    page.items.push_back(read(item));
  }
  return page;
}

ClusterNode read_node(const Json& json) {
  ClusterNode node{.name = text(at(json, {"metadata", "name"})),
                   .version = text(at(json, {"metadata", "resourceVersion"})),
                   .is_cordoned = at(json, {"spec", "unschedulable"}) == true};
  for (const Json& entry : at(json, {"metadata", "managedFields"})) {
    if (at(entry, {"fieldsV1", "f:spec"}).contains("f:unschedulable")) {
      node.cordoned_by.push_back(text(at(entry, {"manager"})));
    }
  }
  for (const auto& [key, value] : at(json, {"metadata", "annotations"}).items()) {
    node.annotations[key] = text(value);
  }
  for (const Json& condition : at(json, {"status", "conditions"})) {
    node.conditions[text(at(condition, {"type"}))] = {
        text(at(condition, {"status"})), text(at(condition, {"reason"})), text(at(condition, {"message"})),
        text(at(condition, {"lastHeartbeatTime"})), text(at(condition, {"lastTransitionTime"}))};
  }
  return node;
}

PlacedPod read_placed_pod(const Json& json) {
  PlacedPod pod{.node = text(at(json, {"spec", "nodeName"}))};
  if (text(at(json, {"status", "phase"})) == "Running" && at(json, {"metadata", "deletionTimestamp"}).is_null()) {
    pod.address = text(at(json, {"status", "podIP"}));
  }
  return pod;
}

}  // namespace

Result<ListPage<ClusterNode>> parse_nodes(std::string_view json) { return parse_page(json, "NodeList", read_node); }

Result<ListPage<PlacedPod>> parse_pods(std::string_view json) { return parse_page(json, "PodList", read_placed_pod); }

std::string parse_refusal(std::string_view json) { return text(at(parse(json), {"message"})); }

Result<PodDetails> parse_pod(std::string_view json) {
  const Json pod = parse(json);
  PodDetails details{text(at(pod, {"metadata", "uid"}))};
  for (const auto& [key, value] : at(pod, {"metadata", "labels"}).items()) {
    details.labels[key] = text(value);
  }
  for (const char* list : {"containerStatuses", "initContainerStatuses"}) {
    for (const Json& status : at(pod, {"status", list})) {
      const std::string id = text(at(status, {"containerID"}));
      details.containers[std::string(cut(id, "://").second)] = text(at(status, {"name"}));
    }
  }
  if (details.uid.empty()) {
    return fail("the reply is not a pod");
  }
  return details;
}

Result<SliceDevices> parse_resource_slices(std::string_view json) {
  const Json list = parse(json);
  if (!at(list, {"items"}).is_array()) {
    return fail("the reply is not a list of resource slices");
  }
  SliceDevices devices;
  for (const Json& slice : list["items"]) {
    for (const Json& device : at(slice, {"spec", "devices"})) {
      // v1beta1 has them one level down.
      const Json& attributes = at(device.contains("basic") ? device["basic"] : device, {"attributes"});
      devices[text(at(slice, {"spec", "pool", "name"})) + "/" + text(at(device, {"name"}))] = {
          text(at(attributes, {"uuid", "string"})), text(at(attributes, {"profile", "string"})),
          text(at(attributes, {"parentUUID", "string"}))};
    }
  }
  return devices;
}

std::string parse_container_name(std::string_view json) {
  std::string name = text(at(parse(json), {"Name"}));
  if (name.starts_with('/')) {
    name.erase(0, 1);
  }
  return name;
}

}  // namespace gpusleuth
