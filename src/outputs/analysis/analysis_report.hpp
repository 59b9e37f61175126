#pragma once

// A report of run, analyze or compare, for people and for programs.

#include "model/reports/analysis.hpp"
#include "outputs/reports/report.hpp"

namespace gpusleuth {

std::string analysis_as_text(const Analysis& analysis, const TextStyle& style);
std::string analysis_as_json(const Analysis& analysis);
std::string analysis_as_markdown(const Analysis& analysis);

std::string comparison_as_text(const Analysis& before, const Analysis& after, const TextStyle& style);
std::string comparison_as_json(const Analysis& before, const Analysis& after);
std::string comparison_as_markdown(const Analysis& before, const Analysis& after);

// The rest of this file is the wording that all formats share.

// "$2.50", with more decimals for a small amount and none for a large one.
std::string dollars(double amount);
// The blame and the headline, as in "your code: one busy thread is the limit, for 92% of the time".
std::string verdict_line(const Analysis& analysis);

// Labelled paragraphs of a report, such as {"Cost", "..."}. An empty label continues the paragraph before it.
using Statements = std::vector<std::pair<std::string, std::string>>;
// How the cause was found, and what to do about it. Without `in_full`, only the first pieces of advice are given.
Statements statements_on(const Cause& cause, bool in_full);
// Where the time and the money went, and the notes.
Statements statements_on(const Analysis& analysis);
// What was analysed, as in "2 min from 2025-07-14T08:00:00Z, 8 GPUs at 93% utilisation".
std::string scope_of(const Analysis& analysis);

// One row of the table that `compare` prints. Either value may be unknown.
struct Change {
  std::string key;  // in JSON
  std::string label;
  double before = kUnknown;
  double after = kUnknown;
  std::string_view unit;  // "s", "$", "%" (from 0 to 100), "share" (from 0 to 1), or empty

  // The label, the two values and their difference, as text.
  [[nodiscard]] std::array<std::string, 4> cells() const;
};

// The rows for which at least one of the two runs has a value.
std::vector<Change> changes_between(const Analysis& before, const Analysis& after);
// Whether both runs counted steps, so that their speeds can be compared.
bool have_step_rates(const Analysis& before, const Analysis& after);
// The ratio of the steps a second. Without steps it is the inverse ratio of the durations, if both jobs succeeded; that
// is a speed-up only if they did the same work. Otherwise it is unknown.
double speedup(const Analysis& before, const Analysis& after);
// The sentences that lead a comparison.
std::string comparison_line(const Analysis& before, const Analysis& after);

}  // namespace gpusleuth
