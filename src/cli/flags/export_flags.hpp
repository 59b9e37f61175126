#pragma once

// The flags of run and analyze that write a job's stacks and timelines for other tools.

#include <list>

#include "cli/command.hpp"
#include "cli/task_files.hpp"

namespace gpusleuth {

struct Analysis;

// clang-format off
inline constexpr Flag kFoldedFlag{"folded", "", "", "FILE", "Write the host's stacks as folded stacks, for flamegraph.pl and its like"};
inline constexpr Flag kSpeedscopeFlag{"speedscope", "", "", "FILE", "Write them in speedscope's format"};
inline constexpr Flag kPerfettoFlag{"perfetto", "", "", "FILE", "Write the timeline of the GPUs and the host as JSON for Perfetto; gzipped if FILE ends in .gz"};
// clang-format on

// Finds what is wrong with the flags, and writes nothing.
Status check_export_flags(const Options& options);

// Writes each file that the flags ask for. One for which the analysis has nothing is not touched. The error names each
// flag that failed, and why.
Status write_exports(const Options& options, const Analysis& analysis);

// Where another running task holds a flag's file, puts a numbered name into `options`. The names are held as long as
// the result lasts. `filter_for` gives the filter for a flag's name.
std::list<ReportName> hold_export_names(Options& options,
                                        const std::function<NameFilter(const std::string&)>& filter_for);

}  // namespace gpusleuth
