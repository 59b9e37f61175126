#include "acting/kubernetes/kubernetes_scheduler.hpp"

#include <algorithm>

#include "acting/kubernetes/conditions.hpp"
#include "base/strings/timestamp.hpp"
#include "base/strings/unicode.hpp"
#include "client/api_server.hpp"
#include "model/reports/json_keys.hpp"

namespace gpusleuth::acting {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kManager = "gpusleuth";
constexpr const char* kRecordAnnotation = "gpusleuth/record";

// A record that cannot be read counts as none, so the cordon beside it is not ours to undo.
NodeRecord record_in_annotation(const ClusterNode& node) {
  const auto stored = node.annotations.find(kRecordAnnotation);
  if (stored == node.annotations.end()) {
    return NodeRecord();
  }
  return read_record(stored->second).value_or(NodeRecord());
}

ServiceState kubernetes_service_state(const ClusterNode& node, const NodeRecord& record) {
  if (!node.is_cordoned) {
    return ServiceState::in;
  }
  // The server names no manager at all for a node whose managedFields were emptied.
  const bool is_ours = record.is_out() && std::ranges::all_of(node.cordoned_by, [](const std::string& manager) {
                         return manager == kManager;
                       });
  if (is_ours) {
    return ServiceState::out_by_us;
  }
  return ServiceState::out_by_others;
}

class Kubernetes final : public Scheduler {
 public:
  explicit Kubernetes(KubernetesSettings settings) : settings_(std::move(settings)) {}

  [[nodiscard]] Terms terms() const override { return {"cordoned", "uncordoned"}; }

  Result<std::vector<ScheduledNode>> list_nodes() override {
    nodes_.clear();
    api_ = connect_to_api_server(settings_.api_server, settings_.service_account);
    if (!api_) {
      return fail(api_.error());
    }
    const auto addresses = find_agents();
    if (!addresses) {
      return fail(addresses.error());
    }
    const Status listed = list<ClusterNode>("nodes", settings_.node_selector, parse_nodes, [&](ClusterNode& node) {
      if (addresses->contains(node.name) || node.annotations.contains(kRecordAnnotation) ||
          node.conditions.contains(std::string(kFaultCondition))) {
        std::string name = node.name;
        nodes_.emplace(std::move(name), std::move(node));
      }
    });
    if (!listed) {
      return fail(listed.error());
    }
    std::vector<ScheduledNode> nodes;
    for (const auto& [name, node] : nodes_) {
      const NodeRecord record = record_in_annotation(node);
      nodes.push_back({name, agent_of(name, *addresses), kubernetes_service_state(node, record), record});
    }
    return nodes;
  }

  // One write holds the cordon and the record. With the version in it, the server refuses it if the node has changed.
  Status apply(const ScheduledNode& node, const Decision& decision) override {
    Json patch;
    patch["metadata"]["resourceVersion"] = nodes_.at(node.name).version;
    Json& record = patch["metadata"]["annotations"][kRecordAnnotation];
    if (const std::string text = write_record(decision.record); !text.empty()) {
      record = text;
    }
    if (decision.action == Action::take_out) {
      patch["spec"]["unschedulable"] = true;
    } else if (decision.action == Action::put_back) {
      patch["spec"]["unschedulable"] = nullptr;
    }
    return patch_node(node.name, "", patch);
  }

  Status show(const ScheduledNode& node, const NodeCheck& check, const Decision& decision) override {
    const double now = unix_seconds();
    const NodeUpdate update = update_for(nodes_.at(node.name), node.service, check, decision, now);
    Status shown = write_conditions(node.name, update.conditions);
    for (const NodeEvent& event : update.events) {
      shown = shown.and_then([&] { return create_event(node.name, event, now); });
    }
    return shown;
  }

 private:
  using Addresses = std::map<std::string, std::string>;  // of the agents, by node; empty for a pod that does not run

  Result<std::string> body_of(Result<HttpReply> reply, std::string_view request) const {
    if (!reply) {
      return fail("cannot {}: {}", request, reply.error().message);
    }
    if (reply->status / 100 != 2) {
      return fail("cannot {}: the API server answers with status {}: {}", request, reply->status,
                  printable(api_->without_credentials(parse_refusal(reply->body))));
    }
    return std::move(reply->body);
  }

  template <class Item>
  Status list(const std::string& path, const std::string& selector, Result<ListPage<Item>> (*parse)(std::string_view),
              const std::function<void(Item&)>& add) {
    constexpr unsigned kItemsInPage = 100;
    constexpr unsigned kMostPages = 1000;
    std::string next;
    for (unsigned count = 0; count < kMostPages; ++count) {
      const std::string target = fmt::format("/api/v1/{}?limit={}&labelSelector={}&continue={}", path, kItemsInPage,
                                             percent_encoded(selector), percent_encoded(next));
      auto page = body_of(api_->get(target), "list " + path).and_then(parse);
      if (!page) {
        return fail(page.error());
      }
      std::ranges::for_each(page->items, add);
      next = page->next;
      if (next.empty()) {
        return {};
      }
    }
    return fail("cannot list {}: there are more than {}", path, kItemsInPage * kMostPages);
  }

  Result<Addresses> find_agents() {
    Addresses addresses;
    const auto add = [&](const PlacedPod& pod) {
      if (std::string& address = addresses[pod.node]; address.empty()) {
        address = pod.address;
      }
    };
    const std::string path = fmt::format("namespaces/{}/pods", percent_encoded(settings_.space));
    return list<PlacedPod>(path, settings_.pod_selector, parse_pods, add).map([&] { return std::move(addresses); });
  }

  [[nodiscard]] Result<Url> agent_of(const std::string& node, const Addresses& addresses) const {
    const auto found = addresses.find(node);
    if (found == addresses.end() || found->second.empty()) {
      return fail("no agent's pod runs on it");
    }
    Url url = settings_.agent;
    url.host = found->second;
    return url;
  }

  Status patch_node(const std::string& node, std::string_view part, const Json& patch) {
    const std::string target = fmt::format("/api/v1/nodes/{}{}?fieldManager={}", percent_encoded(node), part, kManager);
    return body_of(api_->patch(target, "application/strategic-merge-patch+json", compact_json(patch)),
                   fmt::format("patch nodes{}", part))
        .map([](const std::string& /*node*/) {});
  }

  // The server merges them by their type, and leaves those of others alone.
  Status write_conditions(const std::string& node, const std::map<std::string, NodeCondition>& conditions) {
    if (conditions.empty()) {
      return {};
    }
    Json patch;
    for (const auto& [type, condition] : conditions) {
      patch["status"]["conditions"].push_back({{"type", type},
                                               {"status", condition.status},
                                               {"reason", condition.reason},
                                               {"message", condition.message},
                                               {"lastHeartbeatTime", condition.heartbeat_time},
                                               {"lastTransitionTime", condition.transition_time}});
    }
    return patch_node(node, "/status", patch);
  }

  // A node's Events lie in the namespace "default". As in the kubelet's, its name stands for its UID, which is how
  // kubectl describe looks for them.
  Status create_event(const std::string& node, const NodeEvent& event, double now) {
    const Json json{{"metadata", {{"generateName", "gpusleuth-"}}},
                    {"involvedObject", {{"apiVersion", "v1"}, {"kind", "Node"}, {"name", node}, {"uid", node}}},
                    {"source", {{"component", kManager}}},
                    {"type", event.is_warning ? "Warning" : "Normal"},
                    {"reason", event.reason},
                    {"message", event.message},
                    {"count", 1},
                    {"firstTimestamp", rfc3339(now)},
                    {"lastTimestamp", rfc3339(now)}};
    return body_of(api_->post("/api/v1/namespaces/default/events", "application/json", compact_json(json)),
                   "create events")
        .map([](const std::string& /*event*/) {});
  }

  KubernetesSettings settings_;
  Result<HttpClient> api_ = fail("the nodes have not been listed");
  std::map<std::string, ClusterNode> nodes_;  // of the latest list
};

}  // namespace

std::unique_ptr<Scheduler> make_kubernetes_scheduler(KubernetesSettings settings) {
  return std::make_unique<Kubernetes>(std::move(settings));
}

}  // namespace gpusleuth::acting
