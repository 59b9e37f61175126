#pragma once

#include <span>

#include "model/reports/node_view.hpp"

namespace gpusleuth {

// When each of a node's latest warnings and critical findings began and ended. A consequence is left to its cause.
class EpisodeLog {
 public:
  // Goes on from what the history holds. An episode that was open then continues if the next update still has it.
  void restore(std::vector<Mark> earlier);

  // `findings` are a whole report's at that time. One that has episodes of its own, as in a replay, keeps those.
  // Returns the marks that a history should write anew: those that began, ended or changed, and now and then those that
  // last.
  std::vector<Mark> update(std::span<const Finding> findings, double time, bool uses_own_episodes);

  // Oldest first.
  [[nodiscard]] const std::vector<Mark>& marks() const { return marks_; }

 private:
  // Returns whether its mark is new or has another severity.
  bool continue_or_begin(const Finding& finding, double time);

  std::vector<Mark> marks_;
  std::optional<double> written_at_;  // absent before the first update
};

// The reverse: a finding for each key, with its episodes. It is worded as in the gravest, and of those the latest.
std::vector<Finding> findings_of(std::span<const Mark> marks);

}  // namespace gpusleuth
