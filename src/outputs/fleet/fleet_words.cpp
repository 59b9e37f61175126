#include <fmt/core.h>

#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "outputs/fleet/fleet_report.hpp"
#include "outputs/reports/report_phrases.hpp"

namespace gpusleuth {

std::string scope_of(const FleetReport& fleet) {
  size_t gpus = 0;
  for (const HostReport& host : fleet.report.hosts) {
    gpus += host.facts.gpus.size();
  }
  std::string scope = counted(static_cast<double>(fleet.nodes.size()), "node");
  if (gpus > 0) {
    scope += " with " + counted(static_cast<double>(gpus), "GPU");
  }
  if (!fleet.job_logs.empty()) {
    const std::string logs = counted(static_cast<double>(fleet.job_logs.size()), "job log");
    if (fleet.nodes.empty()) {
      scope = logs;
    } else {
      scope += " and " + logs;
    }
  }
  scope += ", from " + fleet.source;
  if (is_known(fleet.end)) {
    scope += fmt::format("; {} up to {}", rough_duration(fleet.end - fleet.start), rfc3339(fleet.end));
  }
  return scope;
}

std::string_view origin_in_words(const FleetReport& fleet) {
  constexpr std::array<std::string_view, 3> kWords{
      "", "Some or all of these nodes replay a file, and are not live.",
      "Some or all of these nodes are simulated: their readings are made up."};
  return kWords.at(static_cast<size_t>(fleet.origin));
}

std::vector<std::string> notes_on(const FleetReport& fleet) {
  constexpr size_t kMostInputs = 5;
  std::vector<std::string> notes;
  size_t unread = 0;
  for (const Input& input : fleet.report.inputs) {
    const bool matters = input.formats.empty() || !input.notes.empty();
    if (matters && ++unread <= kMostInputs) {
      notes.push_back(fmt::format("{}: {}", input.path, describe_unread_part(input)));
    }
  }
  if (unread > kMostInputs) {
    notes.push_back(
        fmt::format("{} more inputs were not read in full; the JSON report lists them", unread - kMostInputs));
  }
  notes.insert(notes.end(), fleet.notes.begin(), fleet.notes.end());
  return notes;
}

}  // namespace gpusleuth
