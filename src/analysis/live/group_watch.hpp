#pragma once

#include <map>
#include <set>

#include "model/readings/frame.hpp"
#include "model/readings/watch_group.hpp"

namespace gpusleuth {

// Checks the GPUs of each watch group against the group's limits. It is for one thread.
class GroupWatch {
 public:
  // What one frame has changed.
  struct Outcome {
    std::vector<Violation> changes;     // those that began or ended
    bool renewed_fields = false;        // the values that add_samples() gives are new
    std::vector<std::string> warnings;  // that a group names a GPU or a field that is missing; each comes once
  };

  // Replaces the groups. An unchanged group keeps its state. The violations of a limit that changes or goes are
  // resolved by the next observe().
  void set_groups(const std::vector<WatchGroup>& groups);

  // Checks the groups whose interval has passed.
  Outcome observe(const Frame& frame);

  // Adds the gpusleuth_watch_ series to the frame's GPUs.
  void add_samples(Frame& frame) const;
  // Returns the violations that hold now.
  [[nodiscard]] std::vector<Finding> findings() const;

 private:
  struct Check {
    std::optional<TimePoint> turned_at;  // since when the readings contradict the state
    std::optional<Violation> violation;
  };
  struct Member {
    Readings readings;
    std::map<Field, Check> checks;
  };
  struct Watched {
    WatchGroup group;
    std::optional<TimePoint> started;
    TimePoint due;
    std::map<unsigned, Member> members;  // by a GPU's index, which it keeps while the agent runs
    std::set<Field> seen;                // that some member has had a reading of
    bool audited = false;                // its warnings have been given
  };

  static void carry_checks(Watched& old, Watched& edited);
  static void check_limit(const WatchGroup& group, const WatchGroup::Limit& limit, const Gpu& gpu, const Frame& frame,
                          Member& member, Outcome& outcome);
  static void check_group(Watched& watched, const Frame& frame, Outcome& outcome);

  std::vector<Watched> groups_;
  std::vector<Violation> dropped_;  // by set_groups(), and not yet reported as resolved
};

}  // namespace gpusleuth
