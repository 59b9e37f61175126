#pragma once

#include <string>
#include <vector>

#include "model/readings/counter.hpp"
#include "model/readings/device_selector.hpp"
#include "model/readings/frame.hpp"

namespace gpusleuth {

// What /metrics shows of a frame, and under which names. None of it affects what is sampled.
struct ScrapeSettings {
  std::vector<Counter> counters;
  std::vector<Dialect> dialects{Dialect::classic};  // never empty
  DeviceSelector devices;
  std::string hostname;        // empty for no host label
  bool old_namespace = false;  // as --use-old-namespace
  bool dashes_in_model_name = false;
  bool names_users = false;  // as --user-labels
};

// Returns the text of /metrics: dcgm-exporter's series first, and then our own.
std::string render_scrape(const Frame& frame, const ScrapeSettings& settings);

}  // namespace gpusleuth
