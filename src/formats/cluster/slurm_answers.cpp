#include "formats/cluster/slurm_answers.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

// "IDLE+DRAIN". Before Slurm 21.08 a mark after the state stood for a flag, as in "DOWN*".
void read_states(std::string_view text, SlurmNode& node) {
  for (const std::string_view state : split(text, '+')) {
    node.states.emplace(state.substr(0, state.find_first_of("*~#!%$@^-")));
  }
}

// "gpu:h100:8(S:0-1),shard:64".
bool lists_gpus(std::string_view resources) {
  return std::ranges::any_of(split(resources, ','), [](std::string_view one) { return cut(one, ":").first == "gpu"; });
}

// Slurm adds " [root@2025-07-14T08:00:00]".
std::string_view without_author(std::string_view reason) {
  const size_t start = reason.rfind(" [");
  if (start != std::string_view::npos && reason.ends_with(']') && contains(reason.substr(start), "@")) {
    return reason.substr(0, start);
  }
  return reason;
}

void read_line(std::string_view line, SlurmNode& node) {
  const auto [key, rest] = cut(line, "=");
  const std::string_view first_word = cut(rest, " ").first;
  if (key == "NodeAddr") {
    node.address = first_word;
  } else if (key == "State") {
    read_states(first_word, node);
  } else if (key == "Gres") {
    node.has_gpus = lists_gpus(first_word);
  } else if (key == "Reason") {
    node.reason = without_author(rest);
  } else if (key == "Comment") {
    node.comment = rest;
  }
}

}  // namespace

bool SlurmNode::has_any_state(std::string_view names) const {
  return std::ranges::any_of(states, [&](const std::string& state) { return is_one_of(state, names); });
}

std::vector<SlurmNode> parse_slurm_nodes(std::string_view text) {
  constexpr std::string_view kHead = "NodeName=";
  // The further lines of a reason are indented more.
  constexpr std::string_view kIndent = "   ";
  std::vector<SlurmNode> nodes;
  for (const std::string_view line : split_lines(text)) {
    if (line.starts_with(kHead)) {
      nodes.push_back({.name = std::string(cut(line.substr(kHead.size()), " ").first)});
    } else if (!nodes.empty() && line.starts_with(kIndent)) {
      read_line(line.substr(kIndent.size()), nodes.back());
    }
  }
  return nodes;
}

std::optional<SlurmJob> parse_slurm_job(std::string_view text, std::string_view id) {
  for (const std::string_view line : split_lines(text)) {
    const std::vector<std::string_view> fields = split_words(line);
    if (fields.size() != 5 || fields[0] != id) {
      continue;
    }
    SlurmJob job{std::string(fields[1]), fields[3] != "0" && fields[4] == "1"};
    // A heterogeneous job is requeued whole, by its leader's id.
    if (parse_number<unsigned>(fields[2]).value_or(0) != 0) {
      job.own_name = fields[2];
    }
    return job;
  }
  return std::nullopt;
}

}  // namespace gpusleuth
