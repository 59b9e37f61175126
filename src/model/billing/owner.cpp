#include "model/billing/owner.hpp"

#include <set>

#include "base/text.hpp"
#include "model/reports/analysis.hpp"

namespace gpusleuth {
namespace {

constexpr std::string_view kSeparator = " + ";
// Stands in a list for a job that lacks the trait. An empty string would not survive, since tables trim their cells.
constexpr std::string_view kNobody = "?";
// The bytes that all lists of one GPU may take: half of what a frame in Kafka allows for an entity.
constexpr size_t kRoomForLists = 8192;

}  // namespace

std::string label_trait(std::string_view label) {
  std::string name = lower_case(label);
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return traits::kLabelPrefix + name;
}

bool is_owner_trait(std::string_view key) {
  return key == traits::kUser || key == traits::kNamespace || key == traits::kAccount ||
         key.starts_with(traits::kLabelPrefix);
}

void set_owner_traits(Entity& gpu, const std::map<std::string, OwnerTraits>& jobs) {
  std::set<std::string> keys;
  for (const auto& [workload, job] : jobs) {
    for (const auto& [key, value] : job) {
      if (!value.empty()) {
        keys.insert(key);
      }
    }
  }
  for (const std::string& key : keys) {
    std::vector<std::string_view> values;
    for (const auto& [workload, job] : jobs) {
      const auto found = job.find(key);
      if (found == job.end() || found->second.empty()) {
        values.push_back(kNobody);
      } else {
        values.emplace_back(found->second);
      }
    }
    if (std::ranges::count(values, values.front()) == std::ssize(values)) {
      values.resize(1);
    }
    std::string list = join(values, kSeparator);
    if (values.size() > 1 && list.size() > kRoomForLists / keys.size()) {
      list = kOthersRow;
    }
    gpu.traits[key] = std::move(list);
  }
}

std::vector<std::string_view> owners_of(const Entity& gpu, const std::string& key) {
  const auto found = gpu.traits.find(key);
  if (found == gpu.traits.end() || found->second.empty()) {
    return {""};
  }
  if (gpu.trait(traits::kTeam) != "shared") {
    return {found->second};
  }
  std::vector<std::string_view> names;
  for (std::string_view rest = found->second; !rest.empty();) {
    const auto [name, after] = cut(rest, kSeparator);
    if (name == kNobody) {
      names.emplace_back();
    } else {
      names.push_back(name);
    }
    rest = after;
  }
  return names;
}

std::string_view owner_kind_name(std::string_view key) {
  if (key.starts_with(traits::kLabelPrefix)) {
    return cut(key, traits::kLabelPrefix).second;
  }
  return key;
}

}  // namespace gpusleuth
