#include "sources/amd/amd_topology.hpp"

#include <algorithm>

#include "formats/system/key_values.hpp"

namespace gpusleuth {
namespace {

constexpr std::string_view kDrm = "sys/class/drm";
constexpr std::string_view kKfdNodes = "sys/class/kfd/kfd/topology/nodes";

// Not a connector such as card0-DP-1, nor a render node.
bool is_card(std::string_view name) { return name.starts_with("card") && parse_number<unsigned>(name.substr(4)); }

void add_partition(const Folder& root, AmdPartition partition, std::vector<AmdCard>& cards) {
  const PciAddress location = partition.node.location;
  // A virtual function has an address of its own. Otherwise the function is the number of a partition.
  auto card = std::ranges::find(cards, location, &AmdCard::pci);
  unsigned id = 0;
  if (card == cards.end()) {
    id = location.function;
    PciAddress physical = location;
    physical.function = 0;
    card = std::ranges::find(cards, physical, &AmdCard::pci);
    if (card == cards.end()) {
      card = cards.insert(card, {physical, root / "sys/bus/pci/devices" / physical.kernel_form()});
    }
  }
  // Where the driver gives all partitions one location, they are numbered in the order of their nodes.
  if (std::ranges::count(card->partitions, id, &AmdPartition::id) > 0) {
    id = static_cast<unsigned>(card->partitions.size());
  }
  partition.id = id;
  card->partitions.push_back(std::move(partition));
}

}  // namespace

std::vector<AmdPartition> find_kfd_partitions(const Folder& root) {
  std::vector<std::string> names = (root / kKfdNodes).list();
  std::ranges::sort(names, {}, [](const std::string& name) { return parse_number<unsigned>(name); });
  std::vector<AmdPartition> partitions;
  for (const std::string& name : names) {
    const Folder folder = root / kKfdNodes / name;
    if (const auto node = parse_kfd_node(folder.text("properties"))) {
      partitions.push_back({.kfd_id = folder.text("gpu_id"), .node = *node});
    }
  }
  return partitions;
}

std::vector<AmdCard> find_amd_cards(const Folder& root) {
  std::vector<AmdCard> cards;
  for (const std::string& name : (root / kDrm).list()) {
    if (!is_card(name)) {
      continue;
    }
    const Folder device = root / kDrm / name / "device";
    const std::string uevent = device.text("uevent");
    // A partition's extra card has no PCI address.
    const auto pci = PciAddress::parse(find_value(uevent, "PCI_SLOT_NAME").value_or(""));
    if (pci && find_value(uevent, "DRIVER") == "amdgpu" &&
        std::ranges::find(cards, *pci, &AmdCard::pci) == cards.end()) {
      // Card numbers are handed out again when a GPU is rebound; the device's own folder stays.
      cards.push_back({*pci, Folder(device.resolved())});
    }
  }
  for (AmdPartition& partition : find_kfd_partitions(root)) {
    add_partition(root, std::move(partition), cards);
  }
  std::ranges::sort(cards, {}, &AmdCard::pci);
  for (AmdCard& card : cards) {
    std::ranges::sort(card.partitions, {}, &AmdPartition::id);
  }
  return cards;
}

std::string amd_fingerprint(const Folder& root) {
  std::string fingerprint;
  for (const std::string& name : (root / kDrm).list()) {
    if (is_card(name)) {
      fingerprint += name;
    }
  }
  for (const std::string& name : (root / kKfdNodes).list()) {
    fingerprint += " " + name;
  }
  return fingerprint;
}

}  // namespace gpusleuth
