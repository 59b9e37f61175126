#pragma once

#include <string>

#include "outputs/metrics/scrape.hpp"

namespace gpusleuth {

// Appends the series that the counters list asks for, written as dcgm-exporter writes them.
void append_dcgm_series(std::string& out, const Frame& frame, const ScrapeSettings& settings);

}  // namespace gpusleuth
