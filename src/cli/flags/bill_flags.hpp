#pragma once

// The flags for bills, and `fleet --bill`.

#include "cli/flags/report_flags.hpp"
#include "model/reports/fleet_report.hpp"

namespace gpusleuth {

// The labels of --cost-labels, as traits.
Result<std::vector<std::string>> read_cost_labels(const Options& options);

struct BillRequest {
  bool is_wanted = false;
  std::optional<Month> month;
  std::vector<std::string> files;  // saved bills
  bool has_only_files = false;
};

// Moves the saved bills out of the call's operands, and gives Prometheus the month as its span.
Result<BillRequest> read_bill_request(Invocation& call);

// Prints the fleet's bill with the saved ones. Returns the exit status: 1 if a part is missing, else 0.
Result<int> publish_bill(const BillRequest& request, FleetReport fleet, const ReportOptions& output);

}  // namespace gpusleuth
