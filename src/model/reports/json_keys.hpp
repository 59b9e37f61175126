#pragma once

// Helpers that every JSON output shares.

#include <nlohmann/json.hpp>

#include <cmath>
#include <string>
#include <string_view>

#include "model/hardware/pci_address.hpp"
#include "model/jobs/code_location.hpp"

namespace gpusleuth {

// Each put() sets a key, unless the value is unknown, absent or empty. Numbers are rounded to six decimals.
inline void put(nlohmann::ordered_json& json, std::string_view key, double number) {
  if (std::isfinite(number)) {
    json[std::string(key)] = std::round(number * 1e6) / 1e6;
  }
}

inline void put(nlohmann::ordered_json& json, std::string_view key, const std::string& text) {
  if (!text.empty()) {
    json[std::string(key)] = text;
  }
}

inline void put(nlohmann::ordered_json& json, std::string_view key, std::optional<unsigned> number) {
  if (number) {
    json[std::string(key)] = *number;
  }
}

inline void put(nlohmann::ordered_json& json, std::string_view key, const std::optional<PciAddress>& pci) {
  if (pci) {
    put(json, key, pci->kernel_form());
  }
}

inline void put(nlohmann::ordered_json& json, std::string_view key, const std::vector<std::string>& list) {
  if (!list.empty()) {
    json[std::string(key)] = list;
  }
}

inline nlohmann::ordered_json location_tree(const CodeLocation& place) {
  return {{"file", place.file}, {"line", place.line}, {"function", place.function}};
}

// Returns indented JSON with a final newline. It is in ASCII, so that no control character of an input reaches a
// terminal.
inline std::string print_json(const nlohmann::ordered_json& json) {
  return json.dump(2, ' ', true, nlohmann::ordered_json::error_handler_t::replace) + "\n";
}

// The same on one line, without a newline.
inline std::string compact_json(const nlohmann::ordered_json& json) {
  return json.dump(-1, ' ', true, nlohmann::ordered_json::error_handler_t::replace);
}

}  // namespace gpusleuth
