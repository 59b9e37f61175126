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
  if (name.empty() || kind == "host") {
    return std::string(kind);
  }
  return name;
}

std::string Subject::to_text() const {
  if (gpu) {
    if (pci) {
      return fmt::format("GPU {} ({})", *gpu, pci->kernel_form());
    }
    return fmt::format("GPU {}", *gpu);
  }
  if (kind == "gpu") {
    if (pci || !uuid.empty()) {
      return "GPU " + label();
    }
    return "A GPU";
  }
  if (kind == "host") {
    return "";
  }
  if (name.empty()) {
    if (pci) {
      return "Device " + pci->kernel_form();
    }
    return "";
  }
  if (pci) {
    return fmt::format("{} ({})", name, pci->kernel_form());
  }
  return name;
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
  std::string text = fmt::format("{}@{}", full_id(), subject.label());
  if (!host.empty()) {
    text.insert(0, host + "/");
  }
  if (!variant.empty()) {
    text += "#" + variant;
  }
  return text;
}

std::string Finding::full_id() const {
  if (code) {
    return fmt::format("{}:{}", info(id).name, *code);
  }
  return std::string(info(id).name);
}

}  // namespace gpusleuth
