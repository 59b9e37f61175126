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

// What the forms word alike.

std::string dollars(double amount);

// "your code: one busy thread is the limit, for 92% of the time".
std::string verdict_line(const Analysis& analysis);

// Each as a label and its text.
using Statements = std::vector<std::pair<std::string, std::string>>;
Statements statements_on(const Cause& cause, bool in_full);
Statements statements_on(const Analysis& analysis);
std::string scope_of(const Analysis& analysis);

struct Change {
  std::string key;  // in JSON
  std::string label;
  double before = kUnknown;
  double after = kUnknown;
  std::string_view unit;  // "s", "$", "%", "share" or none

  [[nodiscard]] std::array<std::string, 4> in_words() const;
};

std::vector<Change> changes_between(const Analysis& before, const Analysis& after);

// By steps a second, or else by the time of two jobs that both ended well.
double speedup(const Analysis& before, const Analysis& after);
std::string comparison_line(const Analysis& before, const Analysis& after);

}  // namespace gpusleuth
