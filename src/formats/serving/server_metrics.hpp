#pragma once

// The series of vLLM's and SGLang's /metrics.

#include "formats/metrics/prometheus_text.hpp"
#include "model/jobs/server_scrape.hpp"

namespace gpusleuth {

// Returns the server to which a series belongs, from its name or its whole line. It is absent for any other series.
std::optional<ServerKind> server_of_series(std::string_view name);

// Adds the sample to the scrape, unless no rule and no figure needs its series.
void add_server_sample(const ScrapedSample& sample, ServerScrape& scrape);

// Reads a whole answer of /metrics. Damaged lines are ignored. The result has no `kind` if the text has no such series.
ServerScrape parse_server_scrape(std::string_view text);

}  // namespace gpusleuth
