#pragma once

#include <map>
#include <string>
#include <utility>

#include "model/finding.hpp"
#include "model/frame.hpp"
#include "model/node_memory.hpp"
#include "model/series.hpp"

namespace gpusleuth {

// Notices when the wall clock is set. Times from before a step must move with it, or they no longer compare with later
// ones: a new Xid would seem older than the reset before it.
class ClockSteps {
 public:
  // Seconds by which the clock was set forward since the frame before; nearly always 0.
  double take(const Frame& frame);

  // Since the first frame.
  [[nodiscard]] double total() const { return total_; }

  // They are read from their file again and again, so each moves by the steps since it first came here.
  void bring_up_to_date(Acknowledgements& acknowledged);

 private:
  std::map<std::pair<std::string, double>, double> totals_when_met_;  // by an acknowledgement's key and time
  double epoch_ = kUnknown;                                           // of the steady clock, in Unix seconds
  double total_ = 0;
};

void shift(Moment& moment, double seconds);
void shift(Finding& finding, double seconds);
void shift(NodeMemory& memory, double seconds);

}  // namespace gpusleuth
