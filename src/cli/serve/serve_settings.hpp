#pragma once

#include <string>
#include <vector>

#include "agent/playback/player.hpp"
#include "agent/settings.hpp"
#include "base/log.hpp"
#include "cli/command.hpp"
#include "cli/serve/counter_source.hpp"
#include "formats/settings/option_values.hpp"
#include "outputs/metrics/scrape.hpp"
#include "server/http_server.hpp"

namespace gpusleuth {

// Everything that the flags, the environment and the configuration file say about `serve`.
struct ServeSettings {
  SamplingSettings sampling{.cpu_budget = kAgentCpuBudget};
  ScrapeSettings scrape;
  HostPort address{"", 9400};
  bool systemd_socket = false;
  HttpTimeouts timeouts;
  PageAccess page = PageAccess::trusted;
  std::optional<Playback> playback;  // present for --demo and --replay
  log::Format log_format = log::Format::text;
  bool debug = false;

  std::vector<std::string> notices;  // to log at the start, such as for flags that have no effect
  SettingsFiles files;               // to watch for changes
  Options options;                   // including those from the configuration file
};

// Joins flags and variables with the configuration file and the counters file. An error names where the bad
// value came from.
Result<ServeSettings> resolve_serve_settings(const Options& given);

}  // namespace gpusleuth
