#pragma once

#include <string>

namespace gpusleuth {

// docs/metrics.md, from the tables that the scrape itself is made from.
std::string metrics_reference();

}  // namespace gpusleuth
