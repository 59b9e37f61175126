#pragma once

#include <span>

#include "model/reports/node_view.hpp"

namespace gpusleuth {

// Keeps when each of a node's latest warnings and critical findings began and ended. A finding that follows from
// another gets no episode of its own. Times are Unix seconds. It is for one thread.
class EpisodeLog {
 public:
  // Adds the episodes that the stored history holds. One that was open then continues if the next update still has it.
  void restore(std::vector<EpisodeRecord> earlier);

  // `findings` are those of a whole report at `time`. With `uses_own_episodes`, as in a replay, a finding that has
  // episodes keeps those. Returns the episodes that the history should write again: those that began, ended or changed,
  // and once a minute those that go on.
  std::vector<EpisodeRecord> update(std::span<const Finding> findings, double time, bool uses_own_episodes);

  // Oldest first.
  [[nodiscard]] const std::vector<EpisodeRecord>& marks() const { return marks_; }

 private:
  // Returns whether the finding's episode is new or has another severity.
  bool continue_or_begin(const Finding& finding, double time);

  std::vector<EpisodeRecord> marks_;
  std::optional<double> written_at_;  // absent before the first update
};

// Turns episodes back into findings, one for each key. Each is worded as in its gravest episode, and of equals the
// latest.
std::vector<Finding> findings_of(std::span<const EpisodeRecord> marks);

}  // namespace gpusleuth
