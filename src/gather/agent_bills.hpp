#pragma once

// The bills that agents keep, from the agents themselves or from copies of their files.

#include "client/http_client.hpp"
#include "model/billing/monthly_bill.hpp"

namespace gpusleuth::gather {

// Fails if the agent does not answer, is too old to keep a bill, or sends one that cannot be read.
Result<MonthlyBill> fetch_bill(HttpClient& agent);

// Adds a node's bill to the sum. Why it could not be had, or what it lacks itself, is listed under the node's name.
void add_bill(MonthlyBill& sum, const std::string& node, const Result<MonthlyBill>& bill);

// Removes the saved bills from `paths` and returns them. A folder that holds some stands for those alone.
std::vector<std::string> extract_bill_files(std::vector<std::string>& paths);

// Adds saved bills to `sum`. Of several copies of a node's month only the latest counts, and none if `sum` has that
// month already. It fails for an unreadable file, and if a fleet's sum and a node's own bill cover the same month.
Status add_bill_files(MonthlyBill& sum, const std::vector<std::string>& paths);

}  // namespace gpusleuth::gather
