#include "views/page_data.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "views/flame_graph_maker.hpp"

namespace gpusleuth::views {
namespace {

using Json = nlohmann::ordered_json;

// The seconds of each node with all that it calls.
std::vector<double> totals_of(const FlameGraph& graph) {
  std::vector<double> totals(graph.nodes.size());
  for (size_t at = totals.size(); at-- > 0;) {
    totals[at] += graph.nodes[at].seconds;
    if (graph.nodes[at].parent != FlameGraph::kNoParent) {
      totals[graph.nodes[at].parent] += totals[at];
    }
  }
  return totals;
}

// Returns the size up to which nodes are left out, so that at most `count` remain.
double largest_left_out(std::vector<double> totals, size_t count) {
  if (totals.size() <= count) {
    return 0;
  }
  std::ranges::nth_element(totals, totals.begin() + static_cast<ptrdiff_t>(count), std::greater());
  return totals[count];
}

uint64_t in_nanoseconds(double seconds) { return static_cast<uint64_t>(std::llround(std::max(seconds, 0.0) * 1e9)); }

}  // namespace

void append_number(std::string& text, uint64_t number) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  constexpr uint64_t kBase = 32;
  for (; number >= kBase; number /= kBase) {
    text += kDigits[kBase + (number % kBase)];
  }
  text += kDigits[number];
}

Json flame_data(FlameGraph graph, size_t most_frames) {
  const std::vector<double> totals = totals_of(graph);
  const double too_small = largest_left_out(totals, most_frames);
  for (size_t at = totals.size(); at-- > 0;) {
    if (const FlameGraph::Node& node = graph.nodes[at];
        totals[at] <= too_small && node.parent != FlameGraph::kNoParent) {
      graph.nodes[node.parent].seconds += node.seconds;
      graph.nodes[node.parent].idle_seconds += node.idle_seconds;
    }
  }
  Json names = Json::array();
  std::vector<std::optional<size_t>> name_numbers(graph.names.size());
  std::vector<uint32_t> node_numbers(totals.size());  // from 1
  uint32_t count = 0;
  std::string nodes;
  for (size_t at = 0; at < totals.size(); ++at) {
    if (totals[at] <= too_small) {
      continue;
    }
    const FlameGraph::Node& node = graph.nodes[at];
    if (!name_numbers[node.name]) {
      name_numbers[node.name] = names.size();
      names.push_back(Json::array({graph.names[node.name].text, graph.names[node.name].is_users}));
    }
    node_numbers[at] = ++count;
    uint32_t parent = 0;
    if (node.parent != FlameGraph::kNoParent) {
      parent = node_numbers[node.parent];
    }
    append_number(nodes, parent);
    append_number(nodes, *name_numbers[node.name]);
    append_number(nodes, in_nanoseconds(node.seconds));
    append_number(nodes, in_nanoseconds(node.idle_seconds));
  }
  if (count == 0) {
    return nullptr;
  }
  return {{"has_gpu", graph.has_gpu}, {"names", std::move(names)}, {"nodes", std::move(nodes)}};
}

Json page_data(const ProfileSummary& summary, const PageLimits& limits) {
  Json data = Json::object();
  if (Json flame = flame_data(flame_graph_of(summary), limits.frames); !flame.is_null()) {
    flame["is_sampled"] = summary.sampled_stacks.has_value();
    data["flame"] = std::move(flame);
  }
  if (Json timeline = timeline_data(summary, limits.slices); !timeline.is_null()) {
    data["timeline"] = std::move(timeline);
  }
  return data;
}

}  // namespace gpusleuth::views
