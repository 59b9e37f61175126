#pragma once

// A bill as JSON, in one form for the agent's files, the API and `fleet --bill`. docs/cost.md has the format.

#include <nlohmann/json_fwd.hpp>

#include <span>

#include "model/billing/monthly_bill.hpp"

namespace gpusleuth {

// The size in bytes above which a file is not read as a bill.
inline constexpr size_t kLargestBill = size_t{64} << 20U;

// These three build the JSON of a row, a price list and a whole bill. Figures that are unknown are left out.
nlohmann::ordered_json cost_row_tree(const CostRow& row);
nlohmann::ordered_json prices_tree(std::span<const Cost::Price> prices);
nlohmann::ordered_json bill_tree(const MonthlyBill& bill);

// Returns the bill's JSON on one line.
std::string write_bill(const MonthlyBill& bill);

// Whether the first bytes of a text name the bill's format. The rest of the text is not checked.
bool starts_like_bill(std::string_view start);

// Fails with the code ENOTSUP for a newer version, and with EBADMSG for anything else that is not a whole bill.
Result<MonthlyBill> read_bill(std::string_view text);

}  // namespace gpusleuth
