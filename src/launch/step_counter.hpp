#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/strings/pattern.hpp"

namespace gpusleuth {

// Turns the numbers of one progress bar, or one kind of log line, into steps. The numbers may start again with each
// epoch, and several ranks may print them, each a little late.
class StepSequence {
 public:
  // `total` is where the numbers end, or 0 if that is not known.
  void add(double number, double total);
  void add_one() { ++steps_; }

  [[nodiscard]] double steps() const { return steps_; }
  [[nodiscard]] double last_number() const { return last_; }

 private:
  [[nodiscard]] bool starts_again(double number, double total) const;

  double steps_ = 0;
  double last_ = 0;
  double stride_ = 0;        // the last rise
  double previous_end_ = 0;  // the number before the last new start
  double unconfirmed_ = 0;   // the first number of a new start, until a second one follows it
};

// Counts the training's steps in a job's output: by the pattern's first group if that is a number, and else a step for
// each match. Where the pattern finds several bars, it follows the one that is the training's.
class StepCounter {
 public:
  explicit StepCounter(const Pattern& pattern) : pattern_(pattern) {}

  // `partial` holds the stream's unfinished line.
  void feed(std::string_view bytes, std::string& partial, TimePoint now = Clock::now());

  // It falls only when another bar turns out to be the training's.
  [[nodiscard]] double steps() const { return followed_ ? bars_[*followed_].sequence.steps() : 0; }

 private:
  // By the words before its number. A later one is followed in place of any earlier one.
  enum class Role : uint8_t { preparation, evaluation, other };

  struct Bar {
    Role role = Role::other;
    double total = 0;  // the 500 of "12/500", or 0
    Duration time{};   // that the job has spent on its steps
    StepSequence sequence;
  };

  static Role role_of(std::string_view label);
  static bool replaces(const Bar& bar, const Bar& followed);
  void add_line(std::string_view line, TimePoint now);
  std::optional<size_t> find_bar(Role role, double total);

  const Pattern& pattern_;
  std::vector<Bar> bars_;
  std::optional<size_t> followed_;
  std::optional<TimePoint> last_match_;
};

}  // namespace gpusleuth
