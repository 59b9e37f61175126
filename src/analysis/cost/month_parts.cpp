#include "analysis/cost/month_parts.hpp"

namespace gpusleuth::analysis {

std::vector<MonthPart> split_by_month(std::vector<MonthPart> running_sums) {
  for (size_t at = running_sums.size(); at > 1; --at) {
    MonthPart& later = running_sums[at - 1];
    MonthPart& earlier = running_sums[at - 2];
    const auto added = [](double now, double before, double most) {
      return std::max(std::min(now - before, most), 0.0);
    };
    const MonthPart whole = later;
    later.seconds = added(whole.seconds, earlier.seconds, whole.seconds);
    later.held_seconds = added(whole.held_seconds, earlier.held_seconds, later.seconds);
    earlier.seconds = whole.seconds - later.seconds;
    earlier.held_seconds = whole.held_seconds - later.held_seconds;
    later.lost_seconds =
        added(whole.lost_seconds, std::min(earlier.lost_seconds, earlier.held_seconds), later.held_seconds);
    earlier.lost_seconds = whole.lost_seconds - later.lost_seconds;
  }
  return running_sums;
}

}  // namespace gpusleuth::analysis
