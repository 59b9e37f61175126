#pragma once

// What changes slowly within one job.

#include <vector>

#include "analysis/tracks/window.hpp"

namespace gpusleuth::analysis {

struct Drop {
  double onset = 0;
  double before = 0;
  double after = 0;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(onset, before, after);
  }
};

// Learns the usual level of a speed, and notices when it falls and stays down.
class DropDetector {
 public:
  void observe(double time, double seconds, double level);

  // Not one that has recovered, as evaluation does, nor one no longer than those were.
  [[nodiscard]] std::optional<Drop> lasting() const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(open_, open_seconds_, usual_, recent_, drop_, now_, longest_dip_);
  }

 private:
  struct Block {
    double start = kUnknown;
    double level = 0;

    template <class Archive>
    void serialize(Archive& archive) {
      archive(start, level);
    }
  };

  void judge(double now);

  Block open_;
  double open_seconds_ = 0;
  std::vector<double> usual_;
  std::vector<Block> recent_;
  std::optional<Drop> drop_;
  double now_ = 0;
  double longest_dip_ = 0;
};

struct Leak {
  double onset = 0;
  double last = 0;
  double from_mib = 0;
  double to_mib = 0;
  double mib_per_second = 0;
  double seconds_left = kUnknown;
  bool ran_out = false;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(onset, last, from_mib, to_mib, mib_per_second, seconds_left, ran_out);
  }
};

// Follows the floor of the memory in use, at a resolution that halves as the job goes on.
class LeakDetector {
 public:
  void observe(double time, double used_mib, double total_mib, double load);

  [[nodiscard]] std::optional<Leak> leak() const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(blocks_, block_seconds_, in_block_, last_time_, total_mib_, ran_out_);
  }

 private:
  struct Block {
    double start = 0;
    double floor = 0;
    double load = 0;

    template <class Archive>
    void serialize(Archive& archive) {
      archive(start, floor, load);
    }
  };

  std::vector<Block> blocks_;
  double block_seconds_ = kWindowSeconds;
  double in_block_ = 0;
  double last_time_ = 0;
  double total_mib_ = kUnknown;
  std::optional<Leak> ran_out_;
};

}  // namespace gpusleuth::analysis
