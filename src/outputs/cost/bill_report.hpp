#pragma once

// A bill by month, for people, spreadsheets and Prometheus. model/billing/bill_json.hpp has it as JSON.

#include "model/billing/monthly_bill.hpp"
#include "model/readings/metric.hpp"
#include "outputs/reports/report.hpp"

namespace gpusleuth {

std::string bill_as_text(const MonthlyBill& bill, const TextStyle& style);
std::string bill_as_markdown(const MonthlyBill& bill);

// One table. The rows of one month and one `by` sum to that month's total. What is missing has rows of its own, so
// that nobody takes a part for the whole.
std::string bill_as_csv(const MonthlyBill& bill);

// Adds the series for the month of the Unix time `time` and the month before. The rows of users are left out.
void add_bill_samples(const MonthlyBill& bill, double time, Samples& samples);

}  // namespace gpusleuth
