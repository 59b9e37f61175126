#pragma once

#include <map>
#include <string>
#include <utility>

#include "model/facts/node_memory.hpp"

namespace gpusleuth {

// Dates by the present clock what cannot be moved at the moment when the clock is set.
class ClockSteps {
 public:
  void add(double seconds) { total_ += seconds; }

  // They are read from their file again and again, so each moves by the steps since it first came here.
  void bring_up_to_date(Acknowledgements& acknowledged);

 private:
  std::map<std::pair<std::string, double>, double> totals_when_met_;  // by an acknowledgement's key and time
  double total_ = 0;
};

}  // namespace gpusleuth
