#include "model/facts/gpu_facts.hpp"

#include <algorithm>
#include "model/facts/merge_later.hpp"

namespace gpusleuth {
namespace {

template <class Key>
std::optional<double> look_up(const std::map<Key, Number>& numbers, Key key) {
  const auto found = numbers.find(key);
  if (found == numbers.end()) {
    return std::nullopt;
  }
  return found->second.value;
}

}  // namespace

std::optional<double> GpuFacts::get(Field field) const { return look_up(readings, field); }
std::optional<double> GpuFacts::get(GpuDetail detail) const { return look_up(details, detail); }

void GpuFacts::set(Field field, std::optional<double> value, Evidence from) {
  if (value) {
    readings[field] = {*value, std::move(from)};
  }
}

void GpuFacts::set(GpuDetail detail, std::optional<double> value, Evidence from) {
  if (value) {
    details[detail] = {*value, std::move(from)};
  }
}

std::vector<Evidence> GpuFacts::cite(std::initializer_list<Field> fields) const {
  std::vector<Evidence> evidence;
  for (const Field field : fields) {
    if (const auto found = readings.find(field); found != readings.end()) {
      evidence.push_back(found->second.from);
    }
  }
  return evidence;
}

// Equal UUIDs are the weakest sign, because people replace them with a placeholder before they paste.
bool GpuFacts::is_same_gpu(const GpuFacts& other) const {
  const bool both_have_uuids = !uuid.empty() && !other.uuid.empty();
  if (vendor != other.vendor || (both_have_uuids && uuid != other.uuid)) {
    return false;
  }
  if (pci && other.pci) {
    return pci == other.pci;
  }
  if (index && other.index) {
    return index == other.index;
  }
  return both_have_uuids || !(pci || other.pci || index || other.index);
}

size_t GpuFacts::active_links() const {
  return static_cast<size_t>(std::ranges::count_if(links, [](const auto& link) { return link.second.value > 0; }));
}

void GpuFacts::absorb(GpuFacts later) {
  merge_later(index, later.index);
  merge_later(pci, later.pci);
  merge_later(uuid, later.uuid);
  merge_later(model, later.model);
  merge_later(serial, later.serial);
  merge_later(firmware, later.firmware);
  merge_later(listed, later.listed);
  merge_later(trouble, later.trouble);
  merge_later(readings, later.readings);
  merge_later(details, later.details);
  merge_later(links, later.links);
  merge_later(no_active_link, later.no_active_link);
  merge_later(users, later.users);
  has_no_handle = has_no_handle || later.has_no_handle;
  linked_to.merge(later.linked_to);
  for (ErrorCount& count : later.errors) {
    merge_count(errors, std::move(count));
  }
}

}  // namespace gpusleuth
