#pragma once

// The flags for bills, and `fleet --bill`.

#include "cli/flags/report_flags.hpp"
#include "model/reports/fleet_report.hpp"

namespace gpusleuth {

// Returns the labels of --cost-labels, as the names of the traits that hold them.
Result<std::vector<std::string>> read_cost_labels(const Options& options);

// What --bill and --month ask of `fleet`.
struct BillRequest {
  bool is_wanted = false;
  std::optional<Month> month;      // absent for all months
  std::vector<std::string> files;  // saved bills
  bool has_only_files = false;     // there is no other input than the saved bills
};

// Reads the request, and changes `call`: it removes saved bills from the operands, and for --month with --prometheus it
// sets --since and --until.
Result<BillRequest> read_bill_request(Invocation& call);

// Prints the fleet's bill with the saved ones. Returns the exit status: 1 if a part is missing, else 0.
Result<int> publish_bill(const BillRequest& request, FleetReport fleet, const ReportOptions& output);

}  // namespace gpusleuth
