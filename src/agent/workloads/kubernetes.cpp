#include "agent/workloads/kubernetes.hpp"

#include <algorithm>

#include "base/strings/pattern.hpp"
#include "client/api_server.hpp"
#include "client/grpc.hpp"
#include "formats/cluster/pod_resources.hpp"
#include "model/billing/owner.hpp"
#include "sources/amd/amd_topology.hpp"

namespace gpusleuth {
namespace {

bool is_gpu(const PodClaim& claim, const WorkloadSettings& settings) {
  // The chart and the GPU Operator give this name to the claim with which a monitor sees all GPUs and holds none.
  const auto name = claim.dra_labels.find("dra_claim_name");
  if (name != claim.dra_labels.end() && contains(name->second, "-admin-gpus-")) {
    return false;
  }
  if (!claim.dra_labels.empty()) {
    return claim.resource == "gpu.amd.com" || (settings.dra && claim.resource == kNvidiaDraDriver);
  }
  return claim.resource.starts_with("nvidia.com/") || claim.resource.starts_with("amd.com/") ||
         std::ranges::count(settings.resource_names, claim.resource) > 0;
}

// AMD names a partition after its platform device, and a DRA device "gpu-CARD-MINOR".
std::optional<unsigned> render_minor_of(const PodClaim& claim, const Folder& root) {
  static const Pattern dra(R"(^gpu-\d+-(\d+)$)");
  static const Pattern partition(R"(^amdgpu_xcp[_.](\d+)$)");
  if (claim.resource == "gpu.amd.com") {
    return dra.find(claim.id).whole(1);
  }
  const Match parts = partition.find(claim.id);
  if (!parts) {
    return std::nullopt;
  }
  for (const char separator : {'_', '.'}) {
    for (const std::string& name :
         (root / fmt::format("sys/devices/platform/amdgpu_xcp{}{}/drm", separator, parts[1])).list()) {
      if (name.starts_with("renderD")) {
        return parse_number<unsigned>(cut(name, "renderD").second);
      }
    }
  }
  return std::nullopt;
}

DeviceName find_partition(const std::vector<AmdCard>& cards, unsigned minor) {
  for (const AmdCard& card : cards) {
    for (const AmdPartition& partition : card.partitions) {
      if (partition.node.render_minor == minor) {
        return {card.pci.kernel_form(), partition.id};
      }
    }
  }
  return {};
}

// Returns the body, or nothing for what does not exist. `right` names the permission that the request needs.
Result<std::optional<std::string>> get(HttpClient& client, const std::string& target, std::string_view right) {
  auto reply = client.get(target);
  if (!reply) {
    return fail(reply.error());
  }
  switch (reply->status) {
    case 200:
      return std::move(reply->body);
    case 404:
      return std::nullopt;
    case 403:
      return fail("it answers with status 403; the service account needs the right to {}", right);
    default:
      return fail("it answers with status {}", reply->status);
  }
}

Result<SliceDevices> list_slices(HttpClient& client, const std::string& node) {
  const std::string selector = percent_encoded(fmt::format("spec.nodeName={},spec.driver={}", node, kNvidiaDraDriver));
  for (const char* version : {"v1", "v1beta2", "v1beta1"}) {
    const auto list =
        get(client, fmt::format("/apis/resource.k8s.io/{}/resourceslices?fieldSelector={}", version, selector),
            "list resourceslices");
    if (!list) {
      return fail(list.error());
    }
    if (const std::optional<std::string>& json = *list) {
      return parse_resource_slices(*json);
    }
  }
  return fail("it has no API for resource slices");
}

void choose_labels(const WorkloadSettings& settings, PodDetails& pod) {
  for (const auto& [name, value] : pod.labels) {
    if (const std::string key = label_trait(name);
        !value.empty() && std::ranges::count(settings.cost_labels, key) > 0) {
      pod.billed_to[key] = value;
    }
  }
  std::erase_if(pod.labels, [&](const auto& label) {
    const auto allows = [&](const std::string& pattern) { return Pattern(pattern).find(label.first).found; };
    return !settings.pod_labels ||
           (!settings.label_patterns.empty() && std::ranges::none_of(settings.label_patterns, allows));
  });
}

}  // namespace

Result<std::vector<PodClaim>> list_pod_claims(const WorkloadSettings& settings, const Folder& root) {
  auto claims = call_grpc(settings.kubelet_socket, "/v1.PodResourcesLister/List", 10s).and_then(parse_pod_resources);
  if (!claims) {
    return fail_at(settings.kubelet_socket, claims.error());
  }
  std::vector<PodClaim> gpus;
  std::optional<std::vector<AmdCard>> cards;
  std::set<std::tuple<PodName, std::string, std::string, std::optional<unsigned>>> seen;
  for (PodClaim& claim : *claims) {
    if (!is_gpu(claim, settings)) {
      continue;
    }
    if (const auto minor = render_minor_of(claim, root)) {
      if (!cards) {
        cards = find_amd_cards(root);
      }
      claim.device = find_partition(*cards, *minor);
    } else if (claim.dra_labels.empty()) {
      claim.device = parse_device_id(claim.id);
    }
    // A container may hold thousands of slices of one GPU.
    const std::string& device = claim.device.gpu.empty() ? claim.id : claim.device.gpu;
    if (seen.emplace(claim.pod, claim.container, device, claim.device.instance).second) {
      gpus.push_back(std::move(claim));
    }
  }
  return gpus;
}

Result<ClusterFacts> ask_api_server(const WorkloadSettings& settings, const std::set<PodName>& pods, bool wants_slices,
                                    const ClusterFacts& known) {
  auto client = connect_to_api_server(settings.api_server, settings.service_account);
  if (!client) {
    return fail(client.error());
  }
  ClusterFacts facts;
  for (const PodName& name : pods) {
    if (const auto old = known.pods.find(name); old != known.pods.end()) {
      facts.pods.insert(*old);
      continue;
    }
    // From the server's cache, as the kubelet reads.
    const auto json = get(*client,
                          fmt::format("/api/v1/namespaces/{}/pods/{}?resourceVersion=0", percent_encoded(name.space),
                                      percent_encoded(name.pod)),
                          "get pods");
    if (!json) {
      return fail(json.error());
    }
    Result<PodDetails> pod;
    if (const std::optional<std::string>& body = *json) {
      pod = parse_pod(*body);
    }
    if (!pod) {
      return fail(pod.error());
    }
    choose_labels(settings, *pod);
    facts.pods[name] = std::move(*pod);
  }
  if (wants_slices) {
    auto devices = list_slices(*client, settings.node);
    if (!devices) {
      return fail(devices.error());
    }
    facts.devices = std::move(*devices);
  }
  return facts;
}

}  // namespace gpusleuth
