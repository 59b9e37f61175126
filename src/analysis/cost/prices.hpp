#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "model/reports/analysis.hpp"

namespace gpusleuth {

// The user's own prices in dollars per GPU-hour, each with a part of a model's name. An empty part matches every model.
// The first that matches counts.
using Prices = std::vector<std::pair<std::string, double>>;

// Reads "2.50" or "H100=2.50,A100=1.20", and puts the longest names first. Fails for anything else.
Result<Prices> parse_prices(std::string_view text);

// Returns the user's price for the model, or else the one in our table. `per_hour` is kUnknown if neither has one.
Cost::Price price_of(const std::string& model, const Prices& own);

// Returns our table as Markdown.
std::string describe_prices();

}  // namespace gpusleuth
