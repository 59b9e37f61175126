#pragma once

#include "model/facts/facts.hpp"
#include "model/findings/finding.hpp"

namespace gpusleuth::doctor {

struct FlightVerdict {
  std::vector<Finding> findings;  // one for each job with a hang or a mismatch, without a host or a key
  std::string gap;                // why the dumps cannot show that all was well; empty if they can
};

// If the dumps could also come from a job that is running normally, the finding is only information. Pass
// `has_timed_out` if a watchdog is known to have fired, which removes that doubt.
FlightVerdict judge_flight_records(const SharedList<FlightRecord>& records, bool has_timed_out);

// A job.rank_stuck, for which the code or the node may be at fault, and after which a retry can help.
Finding stuck_finding(std::string summary, std::vector<Evidence> evidence);

}  // namespace gpusleuth::doctor
