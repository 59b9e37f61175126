#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "model/findings/finding.hpp"
#include "model/readings/field.hpp"

namespace gpusleuth {

// A named set of GPUs with its own interval, fields and limits.
struct WatchGroup {
  struct Limit {
    Field field{};
    std::optional<double> min;
    std::optional<double> max;

    bool operator==(const Limit&) const = default;
  };

  std::string name;
  std::vector<std::string> gpus;  // indexes, UUIDs or PCI addresses; empty for all
  Duration interval = 1s;         // between two checks
  std::vector<Field> fields;      // to export as gpusleuth_watch_value
  std::vector<Limit> limits;
  Duration fires_after = 0s;    // for how long a limit must be broken
  Duration clears_after = 30s;  // so that a reading that hovers at its limit is one violation
  Severity severity = Severity::warning;
  std::string webhook;  // the URL that is told of violations; may be empty
  std::string origin;   // the file and line that define it

  bool operator==(const WatchGroup&) const = default;
};

// A limit that is broken, or has just stopped being so.
struct Violation {
  std::string group;
  Finding finding;
  Field field{};
  double value = 0;
  double limit = 0;
  bool holds = true;  // false once the reading is within the limit again
  double time = 0;    // Unix seconds
};

}  // namespace gpusleuth
