#pragma once

#include <map>
#include <string>
#include <utility>

#include "model/facts/previous_readings.hpp"

namespace gpusleuth {

// Corrects the times of acknowledgements after the machine's clock was set. Other remembered times are shifted at that
// moment, but acknowledgements come from a file, which keeps the old times.
class ClockSteps {
 public:
  // Records that the clock was set ahead by this much, or back if it is negative.
  void add(double seconds) { total_ += seconds; }

  // Shifts each acknowledgement, as freshly read from the file, by the steps since it was first passed here.
  void bring_up_to_date(Acknowledgements& acknowledged);

 private:
  std::map<std::pair<std::string, double>, double> totals_when_met_;  // by an acknowledgement's key and time
  double total_ = 0;
};

}  // namespace gpusleuth
