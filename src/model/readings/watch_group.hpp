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
  Duration interval = 1s;
  std::vector<Field> fields;
  std::vector<Limit> limits;
  Duration fires_after = 0s;
  Duration clears_after = 30s;  // so that a reading that hovers at its limit is one violation
  Severity severity = Severity::warning;
  std::string webhook;
  std::string origin;  // the file and line

  bool operator==(const WatchGroup&) const = default;
};

// A limit that is broken, or has just stopped being so.
struct Violation {
  std::string group;
  Finding finding;
  Field field{};
  double value = 0;
  double limit = 0;
  bool holds = true;
  double time = 0;
};

}  // namespace gpusleuth
