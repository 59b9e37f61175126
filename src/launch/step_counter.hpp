#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/clock.hpp"
#include "base/strings/pattern.hpp"

namespace gpusleuth {

// Turns the numbers of one progress bar, or one kind of log line, into steps. The numbers may start again with each
// epoch, and several ranks may print them, each a little late.
class StepSequence {
 public:
  // Adds the next number that was printed. `total` is where the numbers end, or 0 if that is not known.
  void add(double number, double total);
  // Counts a line that has no number.
  void add_one() { ++steps_; }
  // Says that some numbers were not seen, so that the next rise counts in full however large it is.
  void note_gap() { follows_gap_ = true; }

  [[nodiscard]] double steps() const { return steps_; }
  [[nodiscard]] double last_number() const { return last_; }

 private:
  [[nodiscard]] bool starts_again(double number, double total) const;

  double steps_ = 0;
  double last_ = 0;
  double stride_ = 0;        // by how much the number rose last
  double previous_end_ = 0;  // the highest number before the numbers started again
  double unconfirmed_ = 0;   // the first number of a new start, until a second one follows it
  bool follows_gap_ = false;
};

// Counts training steps in a job's output. If the pattern's first group is a number, that is the step's number.
// Otherwise each match counts as one step. Where the pattern matches several progress bars, such as those of training
// and of validation, the counter follows the training's. Use it from one thread.
class StepCounter {
 public:
  // `pattern` must outlive the counter.
  explicit StepCounter(const Pattern& pattern) : pattern_(pattern) {}

  // Counts the next piece of one stream. `partial` carries that stream's unfinished line from one call to the next.
  void feed(std::string_view bytes, std::string& partial, TimePoint now = Clock::now());

  // Call it before feeding a piece that follows skipped output.
  void note_gap();

  // The steps so far. The count falls only when another bar turns out to be the training's.
  [[nodiscard]] double steps() const;

 private:
  // What a bar is for, judged by the words before its number. We prefer to follow a role that is later in this list.
  enum class Role : uint8_t { preparation, evaluation, other };

  struct Bar {
    Role role = Role::other;
    double total = 0;  // the 500 of "12/500", or 0
    Duration time{};   // that the job has spent on its steps
    StepSequence sequence;
  };

  static Role role_of(std::string_view label);
  Role cached_role_of(std::string_view label);
  static bool replaces(const Bar& bar, const Bar& followed);
  void add_line(std::string_view line, TimePoint now);
  std::optional<size_t> find_bar(Role role, double total);

  const Pattern& pattern_;
  std::vector<Bar> bars_;
  std::optional<size_t> followed_;
  std::optional<TimePoint> last_match_;
  std::unordered_map<std::string, Role> roles_;  // by the label, with each run of digits replaced by one 0
  std::string role_key_;                         // kept only to save allocations
};

}  // namespace gpusleuth
