#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/facts/facts.hpp"

namespace gpusleuth {

// In the order of the exit statuses.
enum class Verdict : uint8_t { healthy, warning, critical, unknown };

constexpr std::string_view name_of(Verdict verdict) {
  constexpr std::array<std::string_view, 4> kNames{"healthy", "warning", "critical", "unknown"};
  return kNames.at(static_cast<size_t>(verdict));
}

enum class LayerStatus : uint8_t { unchecked, pass, warn, fail };

constexpr std::string_view name_of(LayerStatus status) {
  constexpr std::array<std::string_view, 4> kNames{"unchecked", "pass", "warn", "fail"};
  return kNames.at(static_cast<size_t>(status));
}

struct Rung {
  LayerStatus status = LayerStatus::unchecked;
  std::vector<std::string> checked;  // what was judged
  std::vector<std::string> gaps;     // what could not be, and why
  bool applies = true;               // not where the node lacks the hardware
  bool is_unproved = false;          // as its gaps say
  bool had_mishap = false;
};

struct Ladder {
  std::array<Rung, kLayerNames.size()> rungs;

  Rung& operator[](Layer layer) { return rungs.at(static_cast<size_t>(layer)); }
  const Rung& operator[](Layer layer) const { return rungs.at(static_cast<size_t>(layer)); }
};

// Sets each rung's status from what was checked and found, on one host or, with none, on all.
Verdict weigh_findings(Ladder& ladder, std::span<const Finding> findings, const std::string* host);

struct Input {
  std::string path;
  std::vector<std::string> formats;
  size_t lines = 0;  // that are not blank
  size_t lines_not_understood = 0;
  size_t first_not_understood = 0;
  std::vector<std::string> notes;
  bool is_incomplete = false;  // a part that may matter was dropped, so no verdict on it is "healthy"
};

struct HostReport {
  Facts facts;
  Verdict verdict = Verdict::unknown;
  Ladder ladder;
};

struct NextStep {
  Layer layer{};
  std::string command;
};

struct Report {
  Verdict verdict = Verdict::unknown;
  std::optional<Layer> suspect;
  Ladder ladder;  // the worst of all hosts
  std::vector<Input> inputs;
  std::vector<HostReport> hosts;
  std::vector<Finding> findings;  // gravest first, each cause before its consequences
  std::optional<NextStep> next;   // for the lowest layer that is unchecked
};

}  // namespace gpusleuth
