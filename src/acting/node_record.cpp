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

bool is_list_of_ids(std::string_view text) {
  return text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._:,") == std::string_view::npos;
}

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
  if (key == "overruled") {
    for (const std::string_view id : split(value, ',')) {
      record.overruled.emplace(id);
    }
    return is_list_of_ids(value);
  }
  return true;
}

}  // namespace

std::string write_record(const NodeRecord& record) {
  if (record == NodeRecord()) {
    return "";
  }
  std::string text = fmt::format("state={};fault={};layer={};gpus={};times={}",
                                 NodeRecord::kStateNames.at(static_cast<size_t>(record.state)), record.fault,
                                 name_of(record.layer), record.gpus, join(record.times, ","));
  if (!record.overruled.empty()) {
    text += ";overruled=" + join(record.overruled, ",");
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
