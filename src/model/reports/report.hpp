#pragma once

// The report of `doctor`: findings, a status for each layer, and a verdict.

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

// What was checked in one layer, and with which result.
struct LayerResult {
  LayerStatus status = LayerStatus::unchecked;
  std::vector<std::string> checked;  // what was judged
  std::vector<std::string> gaps;     // what could not be, and why
  bool applies = true;               // false where the node lacks the hardware
  bool is_unproved = false;          // a test that was asked for is missing, so the layer cannot pass
  bool is_inconclusive = false;      // a check gave no answer, so the verdict cannot be "healthy"
};

// The results of all layers, from the GPU up to the application.
struct LayerResults {
  std::array<LayerResult, kLayerNames.size()> by_layer;

  LayerResult& operator[](Layer layer) { return by_layer.at(static_cast<size_t>(layer)); }
  const LayerResult& operator[](Layer layer) const { return by_layer.at(static_cast<size_t>(layer)); }
};

// Sets each layer's status from what was checked and found, and returns the verdict. Only the findings of `host` count,
// or all if it is null.
Verdict weigh_findings(LayerResults& layer_results, std::span<const Finding> findings, const std::string* host);

// A file or pipe that was read, and how much of it was understood.
struct Input {
  std::string path;
  std::vector<std::string> formats;
  size_t lines = 0;  // that are not blank
  size_t lines_not_understood = 0;
  size_t first_not_understood = 0;  // a line number
  std::vector<std::string> notes;
  bool is_incomplete = false;  // a part that may matter was dropped, so no verdict on it is "healthy"
};

struct HostReport {
  Facts facts;
  Verdict verdict = Verdict::unknown;
  LayerResults layer_results;
};

// The command that would check a layer that is still unchecked.
struct NextStep {
  Layer layer{};
  std::string command;
};

struct Report {
  Verdict verdict = Verdict::unknown;
  std::optional<Layer> suspect;  // where the fault most likely lies
  LayerResults layer_results;    // the worst of all hosts
  std::vector<Input> inputs;
  std::vector<HostReport> hosts;
  std::vector<Finding> findings;  // gravest first, each cause before its consequences
  std::optional<NextStep> next;   // for the lowest layer that is unchecked
};

}  // namespace gpusleuth
