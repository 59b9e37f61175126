#include "model/readings/counter.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "model/readings/dcgm_names.hpp"

namespace gpusleuth {
namespace {

constexpr std::string_view kDevicePrefix = "DCGM_FI_DEV_";

Counter counter_for(const dcgm_names::Label& label, Dialect dialect) {
  const std::string_view name = dialect == Dialect::v4_9 ? label.newer : label.classic;
  return {std::string(name), label.attribute, MetricType::label};
}

Counter counter_for(const MetricInfo& metric) {
  return {std::string(metric.name), metric.metric, metric.type, std::string(metric.help)};
}

std::vector<Counter> every_name() {
  std::vector<Counter> counters;
  for (const Dialect dialect : {Dialect::classic, Dialect::v4_9}) {
    for (const FieldInfo& field : kFields) {
      counters.push_back(counter_for(field.field, dialect));
    }
    for (const auto& label : dcgm_names::kLabels) {
      counters.push_back(counter_for(label, dialect));
    }
  }
  for (const auto& alias : dcgm_names::kAliases) {
    counters.push_back(counter_for(alias.field, Dialect::classic));
    counters.back().name = alias.name;
  }
  for (const MetricInfo& metric : kMetrics) {
    if (metric.on_request()) {
      counters.push_back(counter_for(metric));
    }
  }
  return counters;
}

// Whether the name is that of a DCGM field that we do not read.
bool is_unread(std::string_view name) {
  const auto within = [](std::string_view families, std::string_view text) {
    return std::ranges::any_of(split_words(families), [&](auto family) { return matches_glob(family, text); });
  };
  return within(dcgm_names::kUnreadFamilies, name) ||
         (name.starts_with(kDevicePrefix) &&
          within(dcgm_names::kUnreadDeviceFamilies, name.substr(kDevicePrefix.size())));
}

// The classic name that a 1.x name such as dcgm_gpu_temp stands for. Others come back as they are.
std::string from_lower_case(std::string_view name) {
  if (!name.starts_with("dcgm_") || name != lower_case(name)) {
    return std::string(name);
  }
  if (name.starts_with("dcgm_fi_")) {
    return upper_case(name);
  }
  return std::string(kDevicePrefix) + upper_case(name.substr(5));
}

void add_once(std::vector<Counter>& counters, Counter counter) {
  if (std::ranges::find(counters, counter.name, &Counter::name) == counters.end()) {
    counters.push_back(std::move(counter));
  }
}

template <class Wanted>
void add_fields(std::vector<Counter>& counters, std::span<const Dialect> dialects, Wanted wanted) {
  for (const Dialect dialect : dialects) {
    for (const FieldInfo& field : kFields) {
      if (wanted(field)) {
        add_once(counters, counter_for(field.field, dialect));
      }
    }
    add_once(counters, counter_for(dcgm_names::kLabels.front(), dialect));
  }
}

// Maps other spellings of a topic to ours.
std::string_view topic_meant(std::string_view word) {
  constexpr auto kSpellings =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"utilisation", "utilization"},
                                                                    {"util", "utilization"},
                                                                    {"temp", "temperature"},
                                                                    {"clock", "clocks"},
                                                                    {"energy", "power"},
                                                                    {"xid", "errors"},
                                                                    {"xgmi", "nvlink"}});
  const auto* found = std::ranges::find(kSpellings, word, [](const auto& pair) { return pair.first; });
  if (found == kSpellings.end()) {
    return word;
  }
  return found->second;
}

const std::vector<Counter>& known_counters() {
  static const std::vector<Counter> known = every_name();
  return known;
}

}  // namespace

Result<std::vector<Dialect>> parse_dialects(std::string_view list) {
  std::vector<Dialect> dialects;
  for (const std::string_view piece : split(list, ',')) {
    const std::string_view name = trim(piece);
    if (name == "classic") {
      dialects.push_back(Dialect::classic);
    } else if (name == "4.8.3") {
      dialects.push_back(Dialect::v4_8_3);
    } else if (name == "4.9" || name == "4.9.0") {
      dialects.push_back(Dialect::v4_9);
    } else {
      return fail("'{}' is not a dialect; choose from classic, 4.8.3 and 4.9", name);
    }
  }
  std::ranges::sort(dialects);
  dialects.erase(std::unique(dialects.begin(), dialects.end()), dialects.end());
  return dialects;
}

Counter counter_for(Field field, Dialect dialect) {
  const FieldInfo& classic = info(field);
  Counter counter{std::string(classic.name), field, classic.type, std::string(classic.help)};
  counter.whole = !classic.is(FieldInfo::kFraction);
  std::string_view unit = classic.unit;
  const auto* renamed = std::ranges::find(dcgm_names::kRenamed, field, &dcgm_names::Renamed::field);
  if (dialect == Dialect::v4_9 && renamed != dcgm_names::kRenamed.end()) {
    counter.name = renamed->name;
    counter.multiplier = renamed->multiplier;
    counter.divisor = renamed->divisor;
    counter.whole = counter.whole && renamed->divisor == 1;
    if (!renamed->unit.empty()) {
      unit = renamed->unit;
    }
  }
  // It always was a rate, but only since 4.8.3 is it typed as one.
  if (field == Field::nvlink_bandwidth && dialect != Dialect::classic) {
    counter.type = MetricType::gauge;
  }
  if (!unit.empty()) {
    counter.help += fmt::format(" ({})", unit);
  }
  counter.help += '.';
  return counter;
}

std::optional<Counter> counter_named(std::string_view name) {
  const std::vector<Counter>& known = known_counters();
  const std::string classic = from_lower_case(name);
  const auto found = std::ranges::find_if(known, [&](const Counter& c) { return c.name == name || c.name == classic; });
  if (found == known.end()) {
    return std::nullopt;
  }
  Counter counter = *found;
  counter.name = name;
  return counter;
}

Result<std::optional<Counter>> find_counter(std::string_view name) {
  if (auto counter = counter_named(name); counter || is_unread(from_lower_case(name))) {
    return counter;
  }
  std::vector<std::string_view> names;
  names.reserve(known_counters().size());
  for (const Counter& counter : known_counters()) {
    names.emplace_back(counter.name);
  }
  return fail("unknown field '{:.100}'{}", name, suggestion(name, names));
}

std::vector<Counter> default_counters(std::span<const Dialect> dialects) {
  std::vector<Counter> counters;
  add_fields(counters, dialects, [](const FieldInfo& field) { return field.is(FieldInfo::kDefault); });
  return counters;
}

Result<std::vector<Counter>> counters_for_topics(std::string_view list, std::span<const Dialect> dialects) {
  std::vector<Counter> counters;
  for (const std::string_view piece : split(list, ',')) {
    const std::string word = lower_case(trim(piece));
    const auto wanted = [&, topic = topic_meant(word), id = parse_number<int>(word)](const FieldInfo& field) {
      return topic == "all" || topic == field.topic || id == field.id ||
             (topic == "default" && field.is(FieldInfo::kDefault));
    };
    if (std::ranges::any_of(kFields, wanted)) {
      add_fields(counters, dialects, wanted);
    } else if (auto named = counter_named(trim(piece))) {
      add_once(counters, std::move(*named));
    } else {
      return fail("'{}' is not a field or one of: default, all, {}", trim(piece), join(topic_names(), ", "));
    }
    for (const MetricInfo& metric : kMetrics) {
      if (word == "all" && metric.on_request()) {
        add_once(counters, counter_for(metric));
      }
    }
  }
  return counters;
}

void add_dialect_names(std::vector<Counter>& counters, std::span<const Dialect> dialects) {
  const std::vector<Counter> rows = counters;
  for (const Counter& row : rows) {
    for (const Dialect dialect : dialects) {
      if (const auto* field = std::get_if<Field>(&row.source); field != nullptr && row.type != MetricType::label) {
        add_once(counters, counter_for(*field, dialect));
      } else if (const auto* attribute = std::get_if<Attribute>(&row.source)) {
        const auto* label = std::ranges::find(dcgm_names::kLabels, *attribute, &dcgm_names::Label::attribute);
        add_once(counters, counter_for(*label, dialect));
      }
    }
  }
}

std::vector<std::string_view> topic_names() {
  std::vector<std::string_view> topics;
  for (const FieldInfo& field : kFields) {
    if (std::ranges::find(topics, field.topic) == topics.end()) {
      topics.push_back(field.topic);
    }
  }
  std::ranges::sort(topics);
  return topics;
}

}  // namespace gpusleuth
