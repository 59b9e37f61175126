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
  std::vector<std::string> items;
  for (const YAML::Node& item :
       node.IsSequence() ? std::vector<YAML::Node>(node.begin(), node.end()) : std::vector{node}) {
    const std::string text = item.IsScalar() ? item.Scalar() : "";
    std::ranges::transform(split(text, ','), std::back_inserter(items),
                           [](std::string_view piece) { return std::string(trim(piece)); });
  }
  return items;
}

Result<Field> parse_field(std::string_view name) {
  if (const auto* known = std::ranges::find(kShortNames, name, &ShortName::name); known != kShortNames.end()) {
    return known->field;
  }
  const auto* numbered = std::ranges::find(kFields, parse_number<int>(name).value_or(-1), &FieldInfo::id);
  const auto* named = numbered != kFields.end() ? numbered : std::ranges::find(kFields, name, &FieldInfo::name);
  // The last Xid is a code, and no amount.
  if (named != kFields.end() && named->field != Field::last_xid) {
    return named->field;
  }
  std::vector<std::string_view> names;
  std::ranges::transform(kShortNames, std::back_inserter(names), &ShortName::name);
  const std::string short_names = join(names, ", ");
  std::ranges::transform(kFields, std::back_inserter(names), &FieldInfo::name);
  return fail("'{}' is not one of {}, nor the classic name or the id of a DCGM field that is an amount{}", name,
              short_names, named == kFields.end() ? suggestion(name, names) : "");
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
    const auto last = contains(item, "-") ? parse_number<unsigned>(to) : first;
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
  const std::string text = node.IsScalar() ? node.Scalar() : "";
  const std::string_view unit = info(field).unit;
  std::string_view number = text;
  number.remove_suffix(!unit.empty() && number.ends_with(unit) ? unit.size() : 0);
  number.remove_suffix(number.ends_with("°") ? std::string_view("°").size() : 0);
  const auto value = parse_number<double>(number);
  if (value && unit == "0 to 1" && *value > 1) {
    return fail("{} goes from 0 to 1, so {} is never reached", info(field).name, text);
  }
  if (value) {
    return Result<double>(*value);
  }
  return fail("'{}' is not a number{}", text, unit.empty() ? "" : fmt::format(" in {}", unit));
}

Result<WatchGroup::Limit> read_limit(Field field, const YAML::Node& node) {
  WatchGroup::Limit limit{field};
  if (!node.IsMap()) {
    return parse_amount(node, field).map([&](double max) { return WatchGroup::Limit{field, {}, max}; });
  }
  for (const auto& entry : node) {
    const std::string& bound = entry.first.Scalar();
    const auto amount =
        is_one_of(bound, "min max") ? parse_amount(entry.second, field) : fail("'{}' is neither min nor max", bound);
    if (!amount) {
      return fail(amount.error());
    }
    (bound == "min" ? limit.min : limit.max).emplace(*amount);
  }
  if (limit.min && limit.max ? *limit.min > *limit.max : !limit.min && !limit.max) {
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
    if (!limit || std::ranges::count(group.limits, limit->field, &WatchGroup::Limit::field) > 0) {
      if (limit) {
        return fail("{} is set twice", info(limit->field).name);
      }
      return fail(limit.error());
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
    group.fields.insert(group.fields.end(), std::ranges::count(group.fields, *field) == 0 ? 1 : 0, *field);
  }
  return {};
}

Status read_key(const std::string& key, const YAML::Node& value, WatchGroup& group) {
  if (key == "gpus" || key == "fields" || key == "limits") {
    if (key == "gpus") {
      return read_gpus(value, group);
    }
    if (key == "fields") {
      return read_fields(value, group);
    }
    return read_limits(value, group);
  }
  if (!value.IsScalar()) {
    return fail("it takes a single value");
  }
  const std::string& text = value.Scalar();
  if (key == "name" || key == "webhook") {
    (key == "name" ? group.name : group.webhook).assign(text);
    return {};
  }
  if (key == "severity") {
    const auto* name = std::ranges::find(kSeverityNames, text);
    group.severity = static_cast<Severity>(name - kSeverityNames.begin());
    if (name != kSeverityNames.end()) {
      return Status();
    }
    return fail("'{}' is not info, warning or critical", text);
  }
  Duration* target = key == "interval" ? &group.interval : (key == "for" ? &group.fires_after : &group.clears_after);
  // dcgmi counts milliseconds, and the other spans here seconds.
  if (parse_number<double>(text).value_or(0) != 0) {
    return fail("'{}' needs a unit, as in 500ms or 10s", text);
  }
  const auto span = is_one_of(text, "0 0s") ? Duration::zero() : parse_duration(text, 1s);
  if (span && key == "interval" && *span < 100ms) {
    return fail("'{}' is below the shortest interval of 100 ms", text);
  }
  return span.map([&](Duration length) { *target = length; });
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
    if (const Status status = seen.insert(key).second ? read_key(key, entry.second, group) : fail("it is set twice");
        !status) {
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
    if (!group || std::ranges::count(groups, group->name, &WatchGroup::name) > 0) {
      if (group) {
        return fail("{}: there are two watch groups named '{}'", group->origin, group->name);
      }
      return fail(group.error());
    }
    groups.push_back(std::move(*group));
  }
  return groups;
}

}  // namespace gpusleuth
