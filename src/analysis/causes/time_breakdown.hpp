#pragma once

#include <map>

#include "analysis/causes/cause_tree.hpp"

namespace gpusleuth::analysis {

// The sum of the windows that took one path through the decision tree.
struct Tally {
  double seconds = 0;
  double lost_seconds = 0;
  double first = kUnknown;  // Unix time at which the first of them began
  double last = kUnknown;   // and at which the last one ended
  CompactValueMeans values;
  MeasureMeans measures;
  EntityPointer disk;       // the slowest disk, from the latest window that had one; may be null
  EntityPointer straggler;  // the GPU that it waited for, likewise

  template <class Archive>
  void serialize(Archive& archive) {
    archive(seconds, lost_seconds, first, last, values, measures, disk, straggler);
  }

  void add_time(double all, double lost, double from, double to) {
    seconds += all;
    lost_seconds += lost;
    first = std::fmin(first, from);
    last = std::fmax(last, to);
  }

  // A null argument leaves that member as it is.
  void note_latest(const EntityPointer& worst_disk, const EntityPointer& slow_gpu) {
    if (worst_disk) {
      disk = worst_disk;
    }
    if (slow_gpu) {
      straggler = slow_gpu;
    }
  }

  void add(const Tally& other) {
    add_time(other.seconds, other.lost_seconds, other.first, other.last);
    note_latest(other.disk, other.straggler);
    values.add(other.values);
    measures.add(other.measures);
  }
};

// Where a GPU's time went, by the path through the decision tree. The tree's size bounds it. The time in `tallies` is
// called judged, and the other three are left out of the shares of the causes.
struct TimeBreakdown {
  std::map<TreePath, Tally> tallies;
  double startup_seconds = 0;  // before the first work and after the last
  double unused_seconds = 0;   // in which no job held the GPU
  double dead_seconds = 0;     // in which it was down, or its readings were frozen

  template <class Archive>
  void serialize(Archive& archive) {
    archive(tallies, startup_seconds, unused_seconds, dead_seconds);
  }

  void add(const TimeBreakdown& other) {
    for (const auto& [path, tally] : other.tallies) {
      tallies[path].add(tally);
    }
    startup_seconds += other.startup_seconds;
    unused_seconds += other.unused_seconds;
    dead_seconds += other.dead_seconds;
  }

  // Multiplies all times by `factor`. A tally that falls below one second is dropped, so that a GPU keeps only the
  // paths that it has taken lately.
  void fade(double factor) {
    for (auto& [path, tally] : tallies) {
      tally.seconds *= factor;
      tally.lost_seconds *= factor;
      tally.values.fade(factor);
      tally.measures.fade(factor);
    }
    std::erase_if(tallies, [](const auto& entry) { return entry.second.seconds < 1; });
    startup_seconds *= factor;
    unused_seconds *= factor;
    dead_seconds *= factor;
  }

  // Moves the tallies for which `test(path, tally)` holds from the judged time to the start-up.
  void count_as_startup(const auto& test) {
    std::erase_if(tallies, [&](const auto& entry) {
      const bool goes = test(entry.first, entry.second);
      if (goes) {
        startup_seconds += entry.second.seconds;
      }
      return goes;
    });
  }

  void count_as_startup() {
    startup_seconds += judged_seconds();
    tallies.clear();
  }

  // Gives the time of one leaf to another, when what followed shows that it had another cause.
  void rename(const Leaf& from, const Leaf& to) {
    for (const auto& [path, tally] : std::exchange(tallies, {})) {
      TreePath renamed = path;
      if (renamed.leaf == &from) {
        renamed.leaf = &to;
      }
      tallies[std::move(renamed)].add(tally);
    }
  }

  [[nodiscard]] double judged_seconds() const {
    double sum = 0;
    for (const auto& [path, tally] : tallies) {
      sum += tally.seconds;
    }
    return sum;
  }
};

}  // namespace gpusleuth::analysis
