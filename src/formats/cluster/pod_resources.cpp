#include "formats/cluster/pod_resources.hpp"

#include <protozero/pbf_reader.hpp>

#include "base/strings/pattern.hpp"

namespace gpusleuth {
namespace {

using Messages = std::vector<std::string_view>;

// Returns every value of the field with this number. All fields that we read are strings or messages, and protobuf
// allows them in any order.
Messages fields(std::string_view message, uint32_t number) {
  Messages found;
  for (protozero::pbf_reader reader(message.data(), message.size());
       reader.next(number, protozero::pbf_wire_type::length_delimited);) {
    const protozero::data_view view = reader.get_view();
    found.emplace_back(view.data(), view.size());
  }
  return found;
}

std::string text_field(std::string_view message, uint32_t number) {
  const Messages found = fields(message, number);
  if (found.empty()) {
    return "";
  }
  return std::string(found.back());
}

// The numbers are those of k8s.io/kubelet/pkg/apis/podresources/v1/api.proto.
void add_container(const PodName& pod, std::string_view container, std::vector<PodClaim>& claims) {
  const std::string name = text_field(container, 1);
  for (const std::string_view devices : fields(container, 2)) {
    const std::string resource = text_field(devices, 1);
    for (const std::string_view id : fields(devices, 2)) {
      claims.push_back({pod, name, resource, std::string(id)});
    }
  }
  for (const std::string_view claim : fields(container, 5)) {
    for (const std::string_view device : fields(claim, 4)) {
      claims.push_back({pod,
                        name,
                        text_field(device, 2),
                        text_field(device, 4),
                        {{"dra_claim_name", text_field(claim, 2)},
                         {"dra_claim_namespace", text_field(claim, 3)},
                         {"dra_driver_name", text_field(device, 2)},
                         {"dra_pool_name", text_field(device, 3)},
                         {"dra_device_name", text_field(device, 4)}}});
    }
  }
}

}  // namespace

Result<std::vector<PodClaim>> parse_pod_resources(std::string_view message) {
  std::vector<PodClaim> claims;
  try {
    for (const std::string_view pod : fields(message, 1)) {
      const PodName name{text_field(pod, 2), text_field(pod, 1)};
      for (const std::string_view container : fields(pod, 3)) {
        add_container(name, container, claims);
      }
    }
  } catch (const protozero::exception& error) {
    return fail("the reply is malformed: {}", error.what());
  }
  return claims;
}

DeviceName parse_device_id(std::string_view id) {
  static const Pattern gke(R"(^(nvidia\d+)(?:/gi(\d+))?(?:/vgpu(\d+))?$)");
  // Drivers before 470 name a MIG device by its GPU and its two instances.
  static const Pattern old_mig(R"(^MIG-(GPU-[0-9a-f-]{36})/(\d+)/\d+(?:::(\d+))?$)");
  static const Pattern uuid(R"(^((?:GPU|MIG)-[0-9a-f-]{36})()(?:(?:::|-)(\d+))?$)");
  for (const Pattern* pattern : {&gke, &old_mig, &uuid}) {
    if (const Match parts = pattern->find(id)) {
      return {parts.text(1), parts.whole(2), parts.text(3)};
    }
  }
  const auto [device, share] = cut(id, "::");
  return {std::string(device), {}, std::string(share)};
}

}  // namespace gpusleuth
