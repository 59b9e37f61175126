#pragma once

#include <optional>
#include <string>

#include "analysis/cost/prices.hpp"

namespace gpusleuth::analysis {

// How the rules over time read their input.
struct Settings {
  std::string source;  // the input's name, which the evidence cites
  Prices prices;
  // Set for a node that is watched live. Older windows then fade with this time constant, in seconds, and only what
  // holds now is reported.
  std::optional<double> horizon;
  bool dated = true;                 // the times are real dates
  bool timed = true;                 // the distances between the times are real, even if the dates are not
  bool input_is_incomplete = false;  // a part of it could not be read, so a host may have had GPUs that do not show
};

}  // namespace gpusleuth::analysis
