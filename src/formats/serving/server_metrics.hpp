#pragma once

// The series of vLLM's and SGLang's /metrics.

#include "formats/metrics/prometheus_text.hpp"
#include "model/jobs/server_scrape.hpp"

namespace gpusleuth {

// Whose series a name or a line starts with, if it is a server's.
std::optional<ServerKind> server_of_series(std::string_view name);

// Passes over a series that no rule and no figure needs.
void add_server_sample(const ScrapedSample& sample, ServerScrape& scrape);

ServerScrape parse_server_scrape(std::string_view text);

}  // namespace gpusleuth
