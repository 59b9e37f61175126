#pragma once

// The lines in which `run` says where a job's ranks stand, and which `doctor` reads back. Each is complete in itself,
// since srun and its like mix the lines of many nodes:
//
// gpusleuth: 2026-01-01T10:00:00Z n1: ranks 0,2-3 of 16, in all_reduce for 100 s, at a.py:7 in f <- a.py:9 in <module>
//
// Logs keep them, so every later release must read this form.

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "model/jobs/stack_report.hpp"

namespace gpusleuth {

// Every line that `run` writes while its job is running starts so.
inline constexpr std::string_view kOwnLinePrefix = "gpusleuth: ";

// Returns one line for each report, with its line feed.
std::string write_stack_lines(std::span<const StackReport> reports);

// Returns nothing for any other line. Text before the prefix is ignored. The caller must add the source and the line
// number to the evidence.
std::optional<StackReport> parse_stack_line(std::string_view line);

}  // namespace gpusleuth
