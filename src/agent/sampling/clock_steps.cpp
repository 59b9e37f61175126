#include "agent/sampling/clock_steps.hpp"

namespace gpusleuth {

void ClockSteps::bring_up_to_date(Acknowledgements& acknowledged) {
  for (auto& [key, seen] : acknowledged) {
    seen.time += total_ - totals_when_met_.try_emplace({key, seen.time}, total_).first->second;
  }
}

}  // namespace gpusleuth
