#include "cli/flags/export_flags.hpp"

#include "base/log.hpp"
#include "base/text.hpp"
#include "model/reports/analysis.hpp"
#include "store/streamed_file.hpp"
#include "views/exports.hpp"
#include "views/flame_graph_maker.hpp"

namespace gpusleuth {
namespace {

constexpr std::array kExportFlagNames{kFoldedFlag.name, kSpeedscopeFlag.name, kPerfettoFlag.name};

Status write_stacks(const std::string& path, const FlameGraph& graph,
                    void (*write)(const FlameGraph&, const views::TextSink&)) {
  if (std::ranges::none_of(graph.nodes, [](const FlameGraph::Node& node) { return node.seconds > 0; })) {
    return fail(
        "there are no stacks to write. They come from gpusleuth run on a Python job, or from a trace with events of "
        "the host");
  }
  return write_streamed_file(path, [&](const views::TextSink& sink) { write(graph, sink); });
}

Status write_timeline(const std::string& path, const ProfileSummary& summary) {
  const views::Alignment job = views::align(summary.timelines);
  if (job.parts.empty()) {
    return fail(
        "there is no timeline to write. One comes from gpusleuth run --timeline, or from a trace of the PyTorch "
        "profiler or Nsight Systems that can be judged");
  }
  return write_streamed_file(path, [&](const views::TextSink& sink) { views::write_chrome_trace(job, sink); });
}

}  // namespace

Status check_export_flags(const Options& options) {
  for (const std::string_view flag : kExportFlagNames) {
    const std::string path = option_text(options, flag);
    if (path == "-") {
      return fail("--{} needs the name of a file, as standard output is in use", flag);
    }
    if (!path.empty() && options.contains("export")) {
      return fail("--{} and --export exclude each other", flag);
    }
  }
  return {};
}

Status write_exports(const Options& options, const Analysis& analysis) {
  const ProfileSummary none;
  const ProfileSummary& summary = analysis.profile ? *analysis.profile : none;
  std::optional<FlameGraph> graph;
  const auto write = [&](std::string_view flag, const std::string& path) {
    if (flag == kPerfettoFlag.name) {
      return write_timeline(path, summary);
    }
    if (!graph) {
      graph = views::flame_graph_of(summary);
    }
    if (flag == kFoldedFlag.name) {
      return write_stacks(path, *graph, views::write_folded_stacks);
    }
    return write_stacks(path, *graph, views::write_speedscope);
  };
  std::vector<std::string> problems;
  for (const std::string_view flag : kExportFlagNames) {
    const std::string path = option_text(options, flag);
    if (path.empty()) {
      continue;
    }
    if (const Status status = write(flag, path); !status) {
      problems.push_back(fmt::format("--{}: {}", flag, status.error().message));
    }
  }
  if (problems.empty()) {
    return Status();
  }
  return fail("{}", join(problems, "; "));
}

std::list<ReservedFileName> hold_export_names(Options& options,
                                              const std::function<NameFilter(const std::string&)>& filter_for) {
  std::list<ReservedFileName> names;
  for (const std::string_view flag : kExportFlagNames) {
    const std::string wanted = option_text(options, flag);
    const std::string& held = names.emplace_back(wanted, filter_for(std::string(flag))).path();
    if (held != wanted) {
      log::notice("Another task writes {}, so --{} goes to {}", wanted, flag, held);
      options.find(flag)->second.text = held;
    }
  }
  return names;
}

}  // namespace gpusleuth
