#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "model/reports/report.hpp"

// What the ranks' watchdog messages in a log say of a collective that timed out.
namespace gpusleuth::doctor {

// The ranks that behaved differently from the others when a collective timed out.
struct StallOutlier {
  std::vector<unsigned> ranks;  // empty if none stands out
  std::string_view reason;      // what they did, as words that can follow "rank 3 "
  std::vector<Evidence> evidence;
};

// `log.stalls` must not be empty, and must be in the order of the ranks.
StallOutlier find_stall_outlier(const NcclLog& log);

// The watchdogs' messages in all the report's logs, as those of one log.
NcclLog join_nccl_logs(const Report& report);

// The ranks that are stuck or that disagree, as the cause of `timeout`. The finding has no key yet.
// Absent if all ranks wait in the same collective, which points to the network.
std::optional<Finding> explain_timeout(const NcclLog& log, const Finding& timeout);

}  // namespace gpusleuth::doctor
