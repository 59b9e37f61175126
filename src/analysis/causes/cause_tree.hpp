#pragma once

// The decision tree that names the cause of one window from its measures. docs/causes.md shows it.

#include <span>
#include <string>
#include <vector>

#include "analysis/causes/measures.hpp"
#include "model/reports/analysis.hpp"

namespace gpusleuth::analysis {

// How to work out which share of a window's time is lost. lost_share() has the formulas.
enum class Loss : uint8_t { none, waiting, empty_sms, clock, held_back, all };

// An end of the tree. All leaves are static, so their addresses identify them.
struct Leaf {
  std::string_view name;           // saved states hold it, so it must not change
  std::optional<FindingId> cause;  // absent where the host is not the limit and no GPU was recorded
  Blame blame;
  Loss loss;
  std::string_view words;     // the start of the finding's summary
  std::string_view caveat{};  // follows the summary, if it is not empty
};

// A way through the tree.
struct TreePath {
  std::string answers;  // y, n or ? for each question on the way
  const Leaf* leaf = nullptr;

  bool operator<(const TreePath& other) const { return std::tie(answers, leaf) < std::tie(other.answers, other.leaf); }
};

// Answers the tree's questions from the root down to a leaf.
TreePath walk_tree(const Measures& measures);

// Rebuilds a path from answers that a state of that version holds. The questions that were added since count as not
// recorded. Absent unless the answers lead exactly to a leaf.
std::optional<TreePath> restore_path(std::string_view answers, uint32_t version);

// Both look up a leaf by its name. For an unknown name the first throws, which is a bug of ours, and the second returns
// null.
const Leaf& leaf_named(std::string_view name);

const Leaf* find_leaf(std::string_view name);

// Returns the share of a window, from 0 to 1, that would be saved without the leaf's cause. It is 0 where that is not
// measured.
double lost_share(const Leaf& leaf, const Measures& measures);

// Returns the path's questions as a report shows them, each with the mean of what was measured.
std::vector<TreeStep> explain_path(const TreePath& path, const Measures& means);

// Returns the tables of the questions and the leaves as Markdown.
std::string describe_tree();

}  // namespace gpusleuth::analysis
