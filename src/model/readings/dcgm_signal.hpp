#pragma once

#include "model/readings/series.hpp"

namespace gpusleuth {

struct DcgmSignal {
  Signal signal{};
  double factor = 1;       // from the name's unit to the signal's
  bool stands_in = false;  // for a better field that may be there too
};

// For a field's name in any dialect.
std::optional<DcgmSignal> find_dcgm_signal(std::string_view name);

}  // namespace gpusleuth
