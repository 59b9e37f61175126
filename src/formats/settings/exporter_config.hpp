#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "formats/settings/counters_csv.hpp"
#include "model/readings/watch_group.hpp"

namespace gpusleuth {

// The value of an option, and where the user set it, for error messages.
struct OptionValue {
  std::string text;
  std::string origin;  // the flag, the variable, or the file, line and key
};

struct ExporterConfig {
  std::map<std::string, OptionValue, std::less<>> options;  // by the long flag that a key stands for
  CounterList fields;                                       // listed inline; its notices are the whole file's
  std::vector<WatchGroup> groups;
};

// Reads dcgm-exporter's YAML file, version 1 (4.8.3) or 2 (4.9), with our watch groups. An unknown key is an error, and
// a key that has no effect here gets a notice. Both name `file` and the line.
Result<ExporterConfig> parse_exporter_config(std::string_view bytes, std::string_view file);

}  // namespace gpusleuth
