#include <algorithm>

#include "base/strings/unicode.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "model/reports/json_keys.hpp"
#include "views/exports.hpp"

namespace gpusleuth::views {
namespace {

using Json = nlohmann::ordered_json;

int64_t in_microseconds(double seconds) { return std::llround(seconds * 1e6); }

// Returns the names from the root down to a node, as indexes into FlameGraph::names.
std::vector<uint32_t> stack_of(const FlameGraph& graph, const FlameGraph::Node& innermost) {
  std::vector<uint32_t> stack{innermost.name};
  for (uint32_t node = innermost.parent; node != FlameGraph::kNoParent; node = graph.nodes[node].parent) {
    stack.push_back(graph.nodes[node].name);
  }
  std::ranges::reverse(stack);
  return stack;
}

// The folded format has no way to quote, so the characters that it gives a meaning are replaced.
std::string folded_name(const FlameGraph::Name& name) {
  std::string text(trim(printable(name.text)));
  std::ranges::replace(text, ';', ',');
  // flamegraph.pl would take a number at the end of a stack for a second count.
  if (const size_t last = text.find_last_not_of("0123456789."); last != std::string::npos && text[last] == ' ') {
    text[last] = '_';
  }
  if (text.empty()) {
    return "?";
  }
  return text;
}

struct SpeedscopeProfile {
  Json samples = Json::array();
  Json weights = Json::array();
  int64_t sum = 0;

  void add(const std::vector<uint32_t>& stack, double seconds) {
    if (const int64_t weight = in_microseconds(seconds); weight > 0) {
      samples.emplace_back(stack);
      weights.emplace_back(weight);
      sum += weight;
    }
  }

  // Adds nothing if there is no sample.
  void move_to(Json& profiles, const std::string& name) {
    if (sum > 0) {
      Json& profile = profiles.emplace_back(
          Json{{"type", "sampled"}, {"name", name}, {"unit", "microseconds"}, {"startValue", 0}, {"endValue", sum}});
      profile["samples"] = std::move(samples);
      profile["weights"] = std::move(weights);
    }
  }
};

}  // namespace

void write_folded_stacks(const FlameGraph& graph, const TextSink& sink) {
  std::vector<std::string> names;
  std::ranges::transform(graph.names, std::back_inserter(names), folded_name);
  for (const FlameGraph::Node& node : graph.nodes) {
    const int64_t all = in_microseconds(node.seconds);
    if (all == 0) {
      continue;
    }
    std::vector<std::string_view> frames;
    for (const uint32_t name : stack_of(graph, node)) {
      frames.emplace_back(names[name]);
    }
    const std::string stack = join(frames, ";");
    int64_t idle = 0;
    if (graph.has_gpu) {
      idle = in_microseconds(node.idle_seconds);
    }
    if (all > idle) {
      sink(fmt::format("{} {}\n", stack, all - idle));
    }
    if (idle > 0) {
      sink(fmt::format("{};[GPU not computing] {}\n", stack, idle));
    }
  }
}

void write_speedscope(const FlameGraph& graph, const TextSink& sink) {
  struct Root {
    SpeedscopeProfile all;
    SpeedscopeProfile idle;
  };
  std::map<uint32_t, Root> roots;  // by their name
  for (const FlameGraph::Node& node : graph.nodes) {
    const std::vector<uint32_t> stack = stack_of(graph, node);
    Root& root = roots[stack.front()];
    root.all.add(stack, node.seconds);
    if (graph.has_gpu) {
      root.idle.add(stack, node.idle_seconds);
    }
  }
  Json frames = Json::array();
  for (const FlameGraph::Name& name : graph.names) {
    frames.push_back({{"name", name.text}});
  }
  Json file{{"$schema", "https://www.speedscope.app/file-format-schema.json"},
            {"exporter", fmt::format("gpusleuth@{}", version())}};
  file["shared"]["frames"] = std::move(frames);
  Json& profiles = file["profiles"] = Json::array();
  for (auto& [name, root] : roots) {
    root.all.move_to(profiles, graph.names[name].text);
    root.idle.move_to(profiles, graph.names[name].text + ", while the GPU did not compute");
  }
  sink(compact_json(file) + "\n");
}

}  // namespace gpusleuth::views
