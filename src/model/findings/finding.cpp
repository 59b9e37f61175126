#include "model/findings/finding.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace gpusleuth {

std::string Subject::label() const {
  if (kind == "nic" && !name.empty()) {
    return name;
  }
  if (pci) {
    return pci->kernel_form();
  }
  if (gpu) {
    return fmt::format("gpu{}", *gpu);
  }
  if (!uuid.empty()) {
    return uuid;
  }
  return name.empty() || kind == "host" ? std::string(kind) : name;
}

std::string Subject::in_words() const {
  const std::string address = pci ? pci->kernel_form() : "";
  if (gpu) {
    return pci ? fmt::format("GPU {} ({})", *gpu, address) : fmt::format("GPU {}", *gpu);
  }
  if (kind == "gpu") {
    return pci || !uuid.empty() ? "GPU " + label() : "A GPU";
  }
  if (kind == "host") {
    return "";
  }
  if (name.empty()) {
    return pci ? "Device " + address : "";
  }
  return pci ? fmt::format("{} ({})", name, address) : name;
}

bool Subject::is_called(std::string_view text) const {
  const std::string wanted = lower_case(text);
  if (const auto address = PciAddress::parse_short(wanted)) {
    return pci == address;
  }
  if (gpu && (wanted == std::to_string(*gpu) || wanted == fmt::format("gpu{}", *gpu))) {
    return true;
  }
  return wanted == lower_case(uuid) || wanted == lower_case(label()) || wanted == lower_case(name) ||
         (kind == "nic" && wanted == cut(lower_case(name), "/").first);
}

bool Subject::is_same_as(const Subject& other) const {
  if (gpu && other.gpu && !(pci && other.pci)) {
    return gpu == other.gpu;
  }
  return label() == other.label();
}

void begin_episode(std::vector<Episode>& episodes, double start) {
  constexpr size_t kMostEpisodes = 64;
  if (episodes.size() == kMostEpisodes) {
    episodes.erase(episodes.begin() + 1);
  }
  episodes.push_back({start, start});
}

std::string Finding::make_key() const {
  return fmt::format("{}{}{}@{}{}{}", host, host.empty() ? "" : "/", full_id(), subject.label(),
                     variant.empty() ? "" : "#", variant);
}

std::string Finding::full_id() const {
  return code ? fmt::format("{}:{}", info(id).name, *code) : std::string(info(id).name);
}

}  // namespace gpusleuth
