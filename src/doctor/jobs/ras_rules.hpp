#pragma once

#include "model/facts/facts.hpp"
#include "model/findings/finding.hpp"
#include "model/jobs/ras_report.hpp"

namespace gpusleuth::doctor {

struct RasVerdict {
  std::vector<Finding> findings;  // one for each job with a fault, without a key; a host is an IP address

  // By global rank, as far as the reports tell. Empty if they are of several jobs.
  std::map<unsigned, RasProcess> processes;
};

// Judges the last report of each job. Counts that differ between ranks are only information, unless an earlier report
// shows the same counts.
RasVerdict judge_ras_reports(const SharedList<RasReport>& reports);

// For example "process 3005 on 10.0.0.2 with GPU 1". The process must have a host.
std::string describe_process(const RasProcess& process);

}  // namespace gpusleuth::doctor
