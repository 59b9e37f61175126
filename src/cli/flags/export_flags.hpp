#pragma once

// The flags of run and analyze that write a job's stacks and timelines for other tools.

#include <list>

#include "cli/command.hpp"
#include "cli/task_files.hpp"

namespace gpusleuth {

struct Analysis;

// clang-format off
inline constexpr Flag kFoldedFlag{"folded", "", "", "FILE", "Write the job's CPU-side call stacks as folded stacks, for flamegraph.pl and similar tools"};
inline constexpr Flag kSpeedscopeFlag{"speedscope", "", "", "FILE", "Write the job's CPU-side call stacks in speedscope's format"};
inline constexpr Flag kPerfettoFlag{"perfetto", "", "", "FILE", "Write the timeline of the GPUs and the host as JSON for Perfetto; gzipped if FILE ends in .gz"};
inline constexpr std::array kExportFlags{kFoldedFlag, kSpeedscopeFlag, kPerfettoFlag};
// clang-format on

// Checks the flags without writing anything.
Status check_export_flags(const Options& options);

// Writes each file that the flags ask for. A file for which the analysis has no data is left untouched. The error names
// each flag that failed, and why.
Status write_exports(const Options& options, const Analysis& analysis);

// Reserves the name of each export file for as long as the result lives. If another running task has reserved a name,
// it puts a numbered name into `options` instead. `filter_for` returns the filter for a flag, given the flag's name.
std::list<ReservedFileName> hold_export_names(Options& options,
                                              const std::function<NameFilter(const std::string&)>& filter_for);

}  // namespace gpusleuth
