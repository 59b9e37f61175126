#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/causes/measures.hpp"
#include "model/reports/analysis.hpp"

namespace gpusleuth::analysis {

// What share of a window's time is lost.
enum class Loss : uint8_t { none, waiting, empty_sms, clock, held_back, all };

struct Leaf {
  std::string_view name;
  std::optional<FindingId> cause;  // absent where the host is not the limit and no GPU was recorded
  Blame blame;
  Loss loss;
  std::string_view words;
};

// A way through the tree.
struct Path {
  std::string answers;  // y, n or ? for each question on the way
  const Leaf* leaf = nullptr;

  bool operator<(const Path& other) const { return std::tie(answers, leaf) < std::tie(other.answers, other.leaf); }
};

Path decide(const Measures& measures);

// The path of answers that were saved in a state of that version: the questions added since count as not recorded.
// Nothing unless they lead exactly to an end of the tree.
std::optional<Path> follow(std::string_view answers, uint32_t version);

const Leaf& leaf_named(std::string_view name);

const Leaf* find_leaf(std::string_view name);

double lost_share(const Leaf& leaf, const Measures& measures);

std::vector<TreeStep> retrace(const Path& path, const Measures& means);

// As Markdown.
std::string describe_tree();

}  // namespace gpusleuth::analysis
