#include "acting/node_record.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth::acting {
namespace {

constexpr size_t kLongestRecord = 4096;

template <class Enum, size_t size>
bool read_name(std::string_view text, const std::array<std::string_view, size>& names, Enum& value) {
  const auto* found = std::ranges::find(names, text);
  if (found == names.end()) {
    return false;
  }
  value = static_cast<Enum>(found - names.begin());
  return true;
}

bool read_times(std::string_view text, std::vector<int64_t>& times) {
  if (text.empty()) {
    return true;
  }
  for (const std::string_view piece : split(text, ',')) {
    const std::optional<int64_t> time = parse_number<int64_t>(piece);
    if (!time) {
      return false;
    }
    times.push_back(*time);
  }
  return true;
}

constexpr std::string_view kLettersOfNames = "abcdefghijklmnopqrstuvwxyz0123456789._:@";

bool is_list_of_ids(std::string_view text) {
  return std::ranges::all_of(text,
                             [](char letter) { return letter == ',' || contains(kLettersOfNames, {&letter, 1}); });
}

constexpr auto kLists = std::to_array<std::pair<std::string_view, std::set<std::string> NodeRecord::*>>(
    {{"overruled", &NodeRecord::overruled}, {"faults", &NodeRecord::faults}, {"events", &NodeRecord::events}});

bool read_value(std::string_view key, std::string_view value, NodeRecord& record) {
  if (key == "state") {
    return read_name(value, NodeRecord::kStateNames, record.state);
  }
  if (key == "layer") {
    return read_name(value, kLayerNames, record.layer);
  }
  if (key == "times") {
    return read_times(value, record.times);
  }
  if (key == "gpus") {
    const std::optional<unsigned> gpus = parse_number<unsigned>(value);
    record.gpus = gpus.value_or(0);
    return gpus.has_value();
  }
  if (key == "fault") {
    record.fault = value;
    return is_list_of_ids(value);
  }
  if (key == "event_time") {
    const std::optional<int64_t> time = parse_number<int64_t>(value);
    record.event_time = time.value_or(0);
    return time.has_value();
  }
  for (const auto& [name, list] : kLists) {
    if (key == name) {
      std::ranges::for_each(split(value, ','),
                            [&record, member = list](std::string_view id) { (record.*member).emplace(id); });
      return is_list_of_ids(value);
    }
  }
  return true;
}

}  // namespace

std::string fault_key(const Finding& fault) {
  constexpr size_t kLongestPlace = 40;
  std::string place = lower_case(fault.subject.label()).substr(0, kLongestPlace);
  std::erase_if(place, [](char letter) { return !contains(kLettersOfNames, {&letter, 1}); });
  return fmt::format("{}@{}", fault.full_id(), place);
}

std::string write_record(const NodeRecord& record) {
  if (record == NodeRecord()) {
    return "";
  }
  std::string text = fmt::format("state={};fault={};layer={};gpus={};times={}",
                                 NodeRecord::kStateNames.at(static_cast<size_t>(record.state)), record.fault,
                                 name_of(record.layer), record.gpus, join(record.times, ","));
  for (const auto& [name, list] : kLists) {
    if (!(record.*list).empty()) {
      text += fmt::format(";{}={}", name, join(record.*list, ","));
    }
  }
  if (record.event_time != 0) {
    text += fmt::format(";event_time={}", record.event_time);
  }
  return text;
}

Result<NodeRecord> read_record(std::string_view text) {
  if (text.size() > kLongestRecord) {
    return fail("the record is longer than {} bytes", kLongestRecord);
  }
  NodeRecord record;
  for (const std::string_view pair : split(trim(text), ';')) {
    const auto [key, value] = cut(pair, "=");
    if (!read_value(key, value, record)) {
      return fail("the record's '{}' cannot be read", key);
    }
  }
  return record;
}

}  // namespace gpusleuth::acting
