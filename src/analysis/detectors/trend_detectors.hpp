#pragma once

// Detectors for what changes slowly within one job: its speed and its memory. Times are Unix seconds.

#include <vector>

#include "analysis/tracks/window.hpp"

namespace gpusleuth::analysis {

// A fall in speed. The two levels are in the unit that the detector was given.
struct Drop {
  double onset = 0;
  double before = 0;
  double after = 0;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(onset, before, after);
  }
};

// Learns the usual level of a speed, and notices when it falls and stays down. It compares the last ten means over 30 s
// with the median of the hour before them.
class DropDetector {
 public:
  // `level` held for the `seconds` up to `time`. An unknown one is ignored.
  void observe(double time, double seconds, double level);

  // Returns the drop that is going on, if it has lasted clearly longer than every dip that the job has recovered from,
  // as it does after an evaluation.
  [[nodiscard]] std::optional<Drop> lasting() const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(open_, open_seconds_, usual_, recent_, drop_, now_, longest_dip_);
  }

 private:
  struct Bucket {
    double start = kUnknown;
    double level = 0;

    template <class Archive>
    void serialize(Archive& archive) {
      archive(start, level);
    }
  };

  void judge(double now);

  Bucket open_;
  double open_seconds_ = 0;
  std::vector<double> usual_;
  std::vector<Bucket> recent_;
  std::optional<Drop> drop_;
  double now_ = 0;
  double longest_dip_ = 0;
};

// Memory in use that grows steadily from `onset` to `last`.
struct Leak {
  double onset = 0;
  double last = 0;
  double from_mib = 0;
  double to_mib = 0;
  double mib_per_second = 0;
  double seconds_left = kUnknown;  // until the memory is full, at that rate
  bool ran_out = false;            // it was nearly full, and has been freed since

  template <class Archive>
  void serialize(Archive& archive) {
    archive(onset, last, from_mib, to_mib, mib_per_second, seconds_left, ran_out);
  }
};

// Notices a leak from the lowest memory use in each stretch of time. The stretches double in length as the job goes on,
// so its size is bounded.
class LeakDetector {
 public:
  // `load` is any measure of how hard the job works, on a scale like percent. Memory that grows with the load is no
  // leak.
  void observe(double time, double used_mib, double total_mib, double load);

  // Splits the run into six equal parts, and skips the first as warm-up. If the lowest memory use rises in every later
  // part, that is a leak. The run must have lasted 2 minutes. Otherwise it returns the leak of an earlier job that ran
  // out of memory, if any.
  [[nodiscard]] std::optional<Leak> leak() const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(buckets_, bucket_seconds_, in_bucket_, last_time_, total_mib_, ran_out_);
  }

 private:
  struct Bucket {
    double start = 0;
    double floor = 0;
    double load = 0;

    template <class Archive>
    void serialize(Archive& archive) {
      archive(start, floor, load);
    }
  };

  std::vector<Bucket> buckets_;
  double bucket_seconds_ = kWindowSeconds;
  double in_bucket_ = 0;
  double last_time_ = 0;
  double total_mib_ = kUnknown;
  std::optional<Leak> ran_out_;
};

}  // namespace gpusleuth::analysis
