#pragma once

#include "model/facts/previous_readings.hpp"

namespace gpusleuth::doctor {

// Compares a live node's error counters with `previous`, records their growth in `facts`, and updates `previous` for
// the next check. Growth is measured over about the last `hold` seconds. This also notices a GPU that was reset, or has
// left the PCI bus, since the previous check.
void compare_with_previous_readings(Facts& facts, PreviousReadings& previous, double hold);

}  // namespace gpusleuth::doctor
