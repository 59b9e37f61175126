#include <fmt/core.h>

#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "outputs/fleet_report.hpp"
#include "outputs/report_words.hpp"

namespace gpusleuth {

std::string scope_of(const FleetReport& fleet) {
  size_t gpus = 0;
  for (const HostReport& host : fleet.report.hosts) {
    gpus += host.facts.gpus.size();
  }
  std::string scope = counted(static_cast<double>(fleet.nodes.size()), "node");
  scope += gpus > 0 ? " with " + counted(static_cast<double>(gpus), "GPU") : "";
  scope += ", from " + fleet.source;
  return scope + (is_known(fleet.end)
                      ? fmt::format("; {} up to {}", rough_duration(fleet.end - fleet.start), rfc3339(fleet.end))
                      : "");
}

std::string_view origin_in_words(const FleetReport& fleet) {
  constexpr std::array<std::string_view, 3> kWords{
      "", "Some or all of these nodes replay a file, and are not live.",
      "Some or all of these nodes are simulated: their readings are made up."};
  return kWords.at(static_cast<size_t>(fleet.origin));
}

std::string cost_basis(const FleetCost& cost) {
  std::string text = cost.is_at_present_pace
                         ? "A month is 730 hours at the present pace."
                         : "A month is 730 hours at this span's mean pace; for a job that still runs, at its own.";
  bool assumes = false;
  for (const Cost::Price& price : cost.prices) {
    const std::string model = price.model.empty() ? "a GPU of no named model" : price.model;
    text += is_known(price.per_hour)
                ? fmt::format(" {} ${:.2f} an hour for {}.", price.given ? "At your" : "Assumes", price.per_hour, model)
                : fmt::format(" No price is known for {}.", model);
    assumes = assumes || !price.given;
  }
  return text + (assumes ? " --price sets yours." : "");
}

std::vector<std::string> notes_on(const FleetReport& fleet) {
  constexpr size_t kMostInputs = 5;
  std::vector<std::string> notes;
  size_t unread = 0;
  for (const Input& input : fleet.report.inputs) {
    const bool matters = input.formats.empty() || !input.notes.empty();
    if (matters && ++unread <= kMostInputs) {
      notes.push_back(fmt::format("{}: {}", input.path, shortfall_of(input)));
    }
  }
  notes.insert(notes.end(), unread > kMostInputs ? 1 : 0,
               fmt::format("{} more inputs were not read in full; the JSON report lists them", unread - kMostInputs));
  notes.insert(notes.end(), fleet.notes.begin(), fleet.notes.end());
  return notes;
}

}  // namespace gpusleuth
