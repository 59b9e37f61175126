#pragma once

#include "model/readings/series.hpp"

namespace gpusleuth {

// How the values under a DCGM name become those of a signal.
struct DcgmSignal {
  Signal signal{};
  double factor = 1;         // from the name's unit to the signal's
  bool is_fallback = false;  // use it only if the input has no better field for the signal
};

// Looks up a field's name in any dialect. Absent if no signal comes from it. Any thread may call it.
std::optional<DcgmSignal> find_dcgm_signal(std::string_view name);

}  // namespace gpusleuth
