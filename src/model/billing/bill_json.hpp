#pragma once

// A bill as JSON, in one form for the agent's files, the API and `fleet --bill`. docs/cost.md has the format.

#include <nlohmann/json_fwd.hpp>

#include <span>

#include "model/billing/monthly_bill.hpp"

namespace gpusleuth {

inline constexpr size_t kLargestBill = size_t{64} << 20U;

nlohmann::ordered_json cost_row_tree(const CostRow& row);
nlohmann::ordered_json prices_tree(std::span<const Cost::Price> prices);
nlohmann::ordered_json bill_tree(const MonthlyBill& bill);

// On one line.
std::string write_bill(const MonthlyBill& bill);

// Whether a text that starts so says that it is a bill.
bool starts_like_bill(std::string_view start);

// Fails with the code ENOTSUP for a newer version, and with EBADMSG for anything else that is not a whole bill.
Result<MonthlyBill> read_bill(std::string_view text);

}  // namespace gpusleuth
