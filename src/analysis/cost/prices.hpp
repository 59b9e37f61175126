#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "model/reports/analysis.hpp"

namespace gpusleuth {

// The user's own, per GPU-hour, each with a part of a model's name. An empty part is for every model.
using Prices = std::vector<std::pair<std::string, double>>;

// "2.50", or "H100=2.50,A100=1.20".
Result<Prices> parse_prices(std::string_view text);

Cost::Price price_of(const std::string& model, const Prices& own);

// Our table, as Markdown.
std::string describe_prices();

}  // namespace gpusleuth
