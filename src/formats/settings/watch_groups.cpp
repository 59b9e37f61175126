#include "formats/settings/watch_groups.hpp"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "formats/settings/option_values.hpp"
#include "formats/settings/yaml_file.hpp"

namespace gpusleuth {
namespace {

struct ShortName {
  std::string_view name;
  Field field;
};

constexpr auto kShortNames = std::to_array<ShortName>({
    {"temperature", Field::gpu_temp},
    {"memory_temperature", Field::memory_temp},
    {"power", Field::power},
    {"utilization", Field::gpu_util},
    {"memory_used", Field::fb_used},
    {"clock", Field::sm_clock},
});

constexpr std::array<std::string_view, 9> kWatchGroupKeys{"name", "gpus",        "interval", "fields", "limits",
                                                          "for",  "clear_after", "severity", "webhook"};

// A list, or one text with commas.
std::vector<std::string> items_of(const YAML::Node& node) {
  std::vector<YAML::Node> nodes{node};
  if (node.IsSequence()) {
    nodes = std::vector<YAML::Node>(node.begin(), node.end());
  }
  std::vector<std::string> items;
  for (const YAML::Node& item : nodes) {
    const std::string text = text_of_node(item);
    std::ranges::transform(split(text, ','), std::back_inserter(items),
                           [](std::string_view piece) { return std::string(trim(piece)); });
  }
  return items;
}

Result<Field> parse_field(std::string_view name) {
  if (const auto* known = std::ranges::find(kShortNames, name, &ShortName::name); known != kShortNames.end()) {
    return known->field;
  }
  const auto* named = std::ranges::find(kFields, parse_number<int>(name).value_or(-1), &FieldInfo::id);
  if (named == kFields.end()) {
    named = std::ranges::find(kFields, name, &FieldInfo::name);
  }
  // The last Xid is a code, so it cannot be compared with a limit.
  if (named != kFields.end() && named->field != Field::last_xid) {
    return named->field;
  }
  std::vector<std::string_view> names;
  std::ranges::transform(kShortNames, std::back_inserter(names), &ShortName::name);
  const std::string short_names = join(names, ", ");
  std::ranges::transform(kFields, std::back_inserter(names), &FieldInfo::name);
  std::string hint;
  if (named == kFields.end()) {
    hint = suggestion(name, names);
  }
  return fail("'{}' is not one of {}, nor the name or the id of a DCGM field that measures an amount{}", name,
              short_names, hint);
}

Status read_gpus(const YAML::Node& node, WatchGroup& group) {
  constexpr unsigned kHighestIndex = 4095;
  const std::vector<std::string> items = items_of(node);
  if (items.size() == 1 && lower_case(items[0]) == "all") {
    return {};
  }
  for (const std::string& item : items) {
    const auto [from, to] = cut(item, "-");
    const auto first = parse_number<unsigned>(from);
    auto last = first;
    if (contains(item, "-")) {
      last = parse_number<unsigned>(to);
    }
    if (first && last && *first <= *last && *last <= kHighestIndex) {
      for (unsigned index = *first; index <= *last; ++index) {
        group.gpus.push_back(std::to_string(index));
      }
    } else if (PciAddress::parse_short(lower_case(item)) || item.size() >= 16) {
      group.gpus.push_back(item);
    } else {
      return fail("'{}' is not an index, a range such as 0-3, a UUID, a PCI address or all", item);
    }
    if (group.gpus.size() > kHighestIndex + 1) {
      return fail("it lists more than {} GPUs; write all", kHighestIndex + 1);
    }
  }
  if (items.empty()) {
    return fail("the list is empty; write all");
  }
  return Status();
}

// "90", or with the field's own unit, as "90 C" and "250W".
Result<double> parse_amount(const YAML::Node& node, Field field) {
  const std::string text = text_of_node(node);
  const std::string_view unit = info(field).unit;
  std::string_view number = text;
  for (const std::string_view ending : {unit, std::string_view("°")}) {
    if (number.ends_with(ending)) {
      number.remove_suffix(ending.size());
    }
  }
  const auto value = parse_number<double>(number);
  if (value && unit == "0 to 1" && *value > 1) {
    return fail("{} goes from 0 to 1, so {} is never reached", info(field).name, text);
  }
  if (value) {
    return *value;
  }
  if (unit.empty()) {
    return fail("'{}' is not a number", text);
  }
  return fail("'{}' is not a number in {}", text, unit);
}

Result<WatchGroup::Limit> read_limit(Field field, const YAML::Node& node) {
  WatchGroup::Limit limit{field};
  if (!node.IsMap()) {
    return parse_amount(node, field).map([&](double max) { return WatchGroup::Limit{field, {}, max}; });
  }
  for (const auto& entry : node) {
    const std::string& bound = entry.first.Scalar();
    if (!is_one_of(bound, "min max")) {
      return fail("'{}' is neither min nor max", bound);
    }
    const auto amount = parse_amount(entry.second, field);
    if (!amount) {
      return fail(amount.error());
    }
    if (bound == "min") {
      limit.min = *amount;
    } else {
      limit.max = *amount;
    }
  }
  const bool is_reversed = limit.min && limit.max && *limit.min > *limit.max;
  if (is_reversed || (!limit.min && !limit.max)) {
    return fail("{} needs a min, a max, or a min below a max", info(field).name);
  }
  return limit;
}

Status read_limits(const YAML::Node& node, WatchGroup& group) {
  if (!node.IsMap()) {
    return fail("it must hold pairs such as 'temperature: 90'");
  }
  for (const auto& entry : node) {
    const auto limit =
        parse_field(entry.first.Scalar()).and_then([&](Field field) { return read_limit(field, entry.second); });
    if (!limit) {
      return fail(limit.error());
    }
    if (std::ranges::count(group.limits, limit->field, &WatchGroup::Limit::field) > 0) {
      return fail("{} is set twice", info(limit->field).name);
    }
    group.limits.push_back(*limit);
  }
  return {};
}

Status read_fields(const YAML::Node& node, WatchGroup& group) {
  for (const std::string& name : items_of(node)) {
    const auto field = parse_field(name);
    if (!field) {
      return fail(field.error());
    }
    if (std::ranges::count(group.fields, *field) == 0) {
      group.fields.push_back(*field);
    }
  }
  return {};
}

Status read_duration(const std::string& text, Duration& target) {
  // A bare number could be milliseconds, as dcgmi counts, or seconds.
  if (parse_number<double>(text).value_or(0) != 0) {
    return fail("'{}' needs a unit, as in 500ms or 10s", text);
  }
  if (is_one_of(text, "0 0s")) {
    target = Duration::zero();
    return {};
  }
  return parse_duration(text, 1s).map([&](Duration length) { target = length; });
}

Status read_severity(const std::string& text, WatchGroup& group) {
  const auto* name = std::ranges::find(kSeverityNames, text);
  if (name == kSeverityNames.end()) {
    return fail("'{}' is not info, warning or critical", text);
  }
  group.severity = static_cast<Severity>(name - kSeverityNames.begin());
  return {};
}

// `key` is one of kWatchGroupKeys.
Status read_key(const std::string& key, const YAML::Node& value, WatchGroup& group) {
  if (key == "gpus") {
    return read_gpus(value, group);
  }
  if (key == "fields") {
    return read_fields(value, group);
  }
  if (key == "limits") {
    return read_limits(value, group);
  }
  if (!value.IsScalar()) {
    return fail("it takes a single value");
  }
  const std::string& text = value.Scalar();
  if (key == "name") {
    group.name = text;
    return {};
  }
  if (key == "webhook") {
    group.webhook = text;
    return {};
  }
  if (key == "severity") {
    return read_severity(text, group);
  }
  if (key == "for") {
    return read_duration(text, group.fires_after);
  }
  if (key == "clear_after") {
    return read_duration(text, group.clears_after);
  }
  Status status = read_duration(text, group.interval);
  if (status && group.interval < 100ms) {
    return fail("'{}' is below the shortest interval of 100 ms", text);
  }
  return status;
}

Result<WatchGroup> read_group(const YAML::Node& node, std::string_view file) {
  WatchGroup group{.origin = place_of(node, file)};
  if (!node.IsMap()) {
    return fail("{}: a watch group needs keys such as name, gpus and limits", group.origin);
  }
  std::set<std::string> seen;
  for (const auto& entry : node) {
    const std::string& key = entry.first.Scalar();
    const std::string place = place_of(entry.first, file);
    if (std::ranges::count(kWatchGroupKeys, key) == 0) {
      return fail("{}: unknown key '{}' in a watch group{}", place, key, suggestion(key, kWatchGroupKeys));
    }
    if (!seen.insert(key).second) {
      return fail("{}: {}: it is set twice", place, key);
    }
    if (const Status status = read_key(key, entry.second, group); !status) {
      return fail_at(fmt::format("{}: {}", place, key), status.error());
    }
  }
  if (group.name.empty() || (group.fields.empty() && group.limits.empty())) {
    return fail("{}: a watch group needs a name, and fields or limits", group.origin);
  }
  return group;
}

}  // namespace

Result<std::vector<WatchGroup>> parse_watch_groups(const YAML::Node& list, std::string_view file) {
  if (!list.IsSequence() && !list.IsNull()) {
    return fail("{}: watch_groups must be a list, each entry starting with '- name:'", place_of(list, file));
  }
  if (constexpr size_t kMostGroups = 256; list.size() > kMostGroups) {
    return fail("{}: there are more than {} watch groups", place_of(list, file), kMostGroups);
  }
  std::vector<WatchGroup> groups;
  for (const YAML::Node& node : list) {
    auto group = read_group(node, file);
    if (!group) {
      return fail(group.error());
    }
    if (std::ranges::count(groups, group->name, &WatchGroup::name) > 0) {
      return fail("{}: there are two watch groups named '{}'", group->origin, group->name);
    }
    groups.push_back(std::move(*group));
  }
  return groups;
}

}  // namespace gpusleuth
