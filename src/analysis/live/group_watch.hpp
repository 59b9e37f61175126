#pragma once

#include <map>
#include <set>

#include "model/readings/frame.hpp"
#include "model/readings/watch_group.hpp"

namespace gpusleuth {

// Holds the GPUs of each watch group against its limits.
class GroupWatch {
 public:
  struct Outcome {
    std::vector<Violation> changes;
    bool renewed_fields = false;
    std::vector<std::string> warnings;  // of a group that watches less than it says, each given once
  };

  // A group that is as it was keeps its state. The violations of one that changes or goes are resolved.
  void set_groups(const std::vector<WatchGroup>& groups);

  Outcome observe(const Frame& frame);

  void add_samples(Frame& frame) const;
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
    std::set<Field> seen;
    bool audited = false;
  };

  static void carry_checks(Watched& old, Watched& edited);
  static void check_limit(const WatchGroup& group, const WatchGroup::Limit& limit, const Gpu& gpu, const Frame& frame,
                          Member& member, Outcome& outcome);
  static void look(Watched& watched, const Frame& frame, Outcome& outcome);

  std::vector<Watched> groups_;
  std::vector<Violation> dropped_;
};

}  // namespace gpusleuth
