#include "agent/clock_steps.hpp"

namespace gpusleuth {

void ClockSteps::bring_up_to_date(Acknowledgements& acknowledged) {
  for (auto& [key, seen] : acknowledged) {
    seen.time += total_ - totals_when_met_.try_emplace({key, seen.time}, total_).first->second;
  }
}

void ClockSteps::bring_up_to_date(Analysis& analysis) const {
  const auto shift = [&](std::optional<Moment>& moment) {
    if (moment && moment->time) {
      *moment->time += total_;
    }
  };
  analysis.start += total_;
  for (Finding& finding : analysis.report.findings) {
    shift(finding.first);
    shift(finding.last);
  }
}

}  // namespace gpusleuth
