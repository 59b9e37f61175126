#pragma once

#include "model/readings/series.hpp"

namespace gpusleuth::analysis {

// Works out how much time each sample of one entity stands for. Every bill uses it, so that none counts a gap in the
// readings. All times are in seconds.
class SampleClock {
 public:
  // Returns the seconds since the previous sample, or those of a usual step if there was a gap. A long first step may
  // be a gap too, which only the second step can show, so most of it is held back until then.
  double advance(double time) {
    const double step = std::fmax(time - std::exchange(last_time_, time), 0);
    if (usual_step_ <= 0) {
      return begin(step);
    }
    double owed = 0;
    if (first_step_is_doubtful_ && step > 0) {
      owed = resolve_first_step(step);
    }
    const bool is_gap = is_gap_beside(step, usual_step_);
    const double seconds = is_gap ? usual_step_ : step;
    if (!is_gap && step > 0) {
      covered_from_ = std::fmin(covered_from_, time - step - owed);
      covered_to_ = std::fmax(covered_to_, time);
    }
    if (!first_step_is_doubtful_) {
      usual_step_ = (0.7 * usual_step_) + (0.3 * std::min(step, 10 * usual_step_));
    }
    return seconds + owed;
  }

  // Call it when the machine's clock was set ahead by so many seconds.
  void shift(double seconds) { last_time_ += seconds; }

  [[nodiscard]] double last_time() const { return last_time_; }
  [[nodiscard]] double usual_step() const { return usual_step_; }

  // From the start of the first step that was no gap, to the end of the last. Unknown before there is one.
  [[nodiscard]] double covered_from() const { return covered_from_; }
  [[nodiscard]] double covered_to() const { return covered_to_; }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(last_time_, usual_step_);
    if (archive.version >= 2) {
      archive(first_step_is_doubtful_, covered_from_, covered_to_);
    }
  }

 private:
  static constexpr double kLongestTrustedStep = 60;
  static constexpr double kLongestStep = 2 * 86400;
  static constexpr double kCountedAtOnce = 1;  // of a doubtful first step

  static bool is_gap_beside(double step, double usual) {
    constexpr double kShortestGap = 10;
    return step > std::clamp(4 * usual, kShortestGap, kLongestStep);
  }

  double begin(double step) {
    if (step <= 0 || step > kLongestStep) {
      return 0;
    }
    usual_step_ = step;
    first_step_is_doubtful_ = step > kLongestTrustedStep;
    if (first_step_is_doubtful_) {
      return kCountedAtOnce;
    }
    covered_from_ = last_time_ - step;
    covered_to_ = last_time_;
    return step;
  }

  // Decides whether the first step was a gap, and returns the seconds that are still to be counted for it.
  double resolve_first_step(double second_step) {
    first_step_is_doubtful_ = false;
    if (is_gap_beside(usual_step_, second_step)) {
      usual_step_ = second_step;
    }
    return std::max(usual_step_ - kCountedAtOnce, 0.0);
  }

  double last_time_ = kUnknown;
  double usual_step_ = 0;
  bool first_step_is_doubtful_ = false;
  double covered_from_ = kUnknown;
  double covered_to_ = kUnknown;
};

}  // namespace gpusleuth::analysis
