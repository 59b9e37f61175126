#pragma once

#include "model/reports/analysis.hpp"

namespace gpusleuth::analysis {

// A GPU's billed time in one month. Each figure is a part of the one before it.
struct MonthPart {
  Month month = 0;
  double seconds = 0;
  double held_seconds = 0;
  double lost_seconds = 0;
};

// Turns the running sums at each month's end, the last of which are the whole, into what each month has added.
//
// The analyser may revise its view of the minutes before a month's end, as when a pause turns out to be a job's start.
// The later view then corrects the earlier month, so that no part is negative and the parts sum to the whole.
std::vector<MonthPart> split_by_month(std::vector<MonthPart> running_sums);

}  // namespace gpusleuth::analysis
