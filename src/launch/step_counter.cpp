#include "launch/step_counter.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gpusleuth {
namespace {

// How many strides one rank's lines may be behind another's.
constexpr double kLongestLag = 4;

std::optional<double> parse_count(std::string_view text) {
  if (const auto whole = parse_number<uint64_t>(text)) {
    return static_cast<double>(*whole);
  }
  std::string digits(text);
  std::erase(digits, ',');
  return parse_number<double>(digits);
}

// The 500 of "12/500", given the text after the 12. It is 0 if no total follows.
double parse_total(std::string_view rest) {
  static const Pattern total(R"(^ ?/ ?(\d[\d,]*))");
  if (!rest.starts_with('/') && !rest.starts_with(" /")) {
    return 0;
  }
  return parse_count(total.find(rest)[1]).value_or(0);
}

// Finds one of these words, but not in a metric's name such as val_loss, nor in a path such as train.py.
Pattern word_pattern(std::string_view words) {
  return Pattern(fmt::format(R"((?i)(?:^|[^a-z_/.-]|\x1b\[[\d;]*[a-z])(?:{})(?:$|[^a-z_/=.-]|\.\.))", words));
}

}  // namespace

bool StepSequence::starts_again(double number, double total) const {
  if (total > 0 && last_ >= total) {
    return number <= total / 2;
  }
  const bool is_late = last_ < total / 2 && last_ - number <= kLongestLag * stride_;
  return number < last_ / 2 && !is_late;
}

void StepSequence::add(double number, double total) {
  constexpr double kLargestLeap = 100;
  const bool follows_gap = std::exchange(follows_gap_, false);
  if (starts_again(number, total)) {
    // A bar that is wiped at its end does not show its last steps.
    if (total > last_ && total - last_ <= stride_) {
      steps_ += total - last_;
    }
    previous_end_ = std::max(previous_end_, last_);
    last_ = unconfirmed_ = number;
    return;
  }
  // After the numbers have started again, a high number is either a late line of the last epoch, or the old count
  // going on after an interlude such as an evaluation.
  const bool is_back = last_ < previous_end_ / 2 && number >= previous_end_ - (kLongestLag * stride_);
  const bool is_of_last_epoch = is_back && number <= previous_end_ && number - last_ > kLongestLag * stride_;
  if (number <= last_ || is_of_last_epoch) {
    // A number that is only repeated does not show how far the job got during a gap.
    follows_gap_ = follows_gap;
    return;
  }
  double stride = number - last_;
  if (is_back && number > previous_end_) {
    // The low numbers were an interlude, and the count goes on from where it was.
    stride = number - previous_end_;
  } else {
    steps_ += unconfirmed_;
  }
  // A leap means a restart from a checkpoint, so the steps in between were not run.
  const bool is_leap = !follows_gap && stride_ > 0 && stride > kLargestLeap * stride_;
  if (is_leap) {
    steps_ += stride_;
  } else {
    steps_ += stride;
  }
  unconfirmed_ = 0;
  stride_ = stride;
  last_ = number;
}

void StepCounter::feed(std::string_view bytes, std::string& partial, TimePoint now) {
  constexpr size_t kLongestLine = 4096;
  // Two searches for one character each are many times faster than find_first_of().
  size_t line_feed = bytes.find('\n');
  size_t carriage_return = bytes.find('\r');
  size_t start = 0;
  for (size_t end = 0; (end = std::min(line_feed, carriage_return)) != std::string_view::npos; start = end + 1) {
    const std::string_view line = bytes.substr(start, std::min(end - start, kLongestLine));
    if (partial.empty()) {
      add_line(line, now);
    } else {
      add_line(partial.append(line), now);
      partial.clear();
    }
    if (end == line_feed) {
      line_feed = bytes.find('\n', end + 1);
    } else {
      carriage_return = bytes.find('\r', end + 1);
    }
  }
  bytes.remove_prefix(start);
  partial.append(bytes.substr(0, kLongestLine - std::min(kLongestLine, partial.size())));
  // tqdm ends a line only when it draws the next.
  if (partial.ends_with(']') && contains(partial, "%|")) {
    add_line(std::exchange(partial, {}), now);
  }
}

void StepCounter::note_gap() {
  for (Bar& bar : bars_) {
    bar.sequence.note_gap();
  }
}

double StepCounter::steps() const {
  if (!followed_) {
    return 0;
  }
  return bars_[*followed_].sequence.steps();
}

// role_of() takes several regular expressions, and a job's labels differ only in their numbers, which it ignores.
StepCounter::Role StepCounter::cached_role_of(std::string_view label) {
  constexpr size_t kMostLabels = 256;
  role_key_.clear();
  for (const char c : label) {
    if (!is_digit(c)) {
      role_key_ += c;
    } else if (!role_key_.ends_with('0')) {
      role_key_ += '0';
    }
  }
  if (const auto known = roles_.find(role_key_); known != roles_.end()) {
    return known->second;
  }
  if (roles_.size() == kMostLabels) {
    roles_.clear();
  }
  return roles_[role_key_] = role_of(label);
}

StepCounter::Role StepCounter::role_of(std::string_view label) {
  static const Pattern training = word_pattern("train|training");
  static const Pattern evaluation =
      word_pattern("val|valid|validat(?:e|ing|ion)|eval|evaluat(?:e|ing|ion)|test|testing|predict(?:ing|ion)?");
  static const Pattern preparation = word_pattern(
      "sanity|loading|downloading|fetching|resolving|extracting|scanning|caching|map|filter|tokeni[sz]ing|split|"
      "saving");
  static const Pattern metrics(R"(^.*\d\.\d)");
  // All of a bar's description counts. In any other line, the words before a decimal number name that measurement and
  // not the step, as in "val 0.3, step 7".
  if (contains(label, "%|")) {
    label = cut(label, "%|").first;
  } else {
    label = label.substr(metrics.find(label)[0].size());
  }
  if (preparation.find(label)) {
    return Role::preparation;
  }
  if (evaluation.find(label) && !training.find(label)) {
    return Role::evaluation;
  }
  return Role::other;
}

// Returns the index of the bar with this role and about this total, since epochs can differ a little in length. It adds
// a new bar if there is none, and returns nothing if there are too many.
std::optional<size_t> StepCounter::find_bar(Role role, double total) {
  constexpr size_t kMostBars = 256;
  constexpr double kTolerance = 0.1;
  const auto known = std::ranges::find_if(
      bars_, [&](const Bar& bar) { return bar.role == role && std::abs(bar.total - total) <= kTolerance * total; });
  if (known != bars_.end()) {
    return static_cast<size_t>(known - bars_.begin());
  }
  if (bars_.size() == kMostBars) {
    return std::nullopt;
  }
  bars_.push_back({role, total});
  return bars_.size() - 1;
}

// Whether to follow `bar` from now on. If no word tells the two apart, the training's bar is the one that takes more
// time.
bool StepCounter::replaces(const Bar& bar, const Bar& followed) {
  constexpr Duration kDoubt = 1s;
  constexpr double kNearlyDone = 0.9;
  if (bar.role != followed.role) {
    return bar.role > followed.role;
  }
  if (bar.total > followed.total) {
    return bar.time > followed.time - kDoubt;
  }
  // A shorter bar within an unfinished one is an evaluation.
  return followed.sequence.last_number() >= kNearlyDone * followed.total && bar.time > followed.time + kDoubt;
}

void StepCounter::add_line(std::string_view line, TimePoint now) {
  if (line.empty()) {
    return;
  }
  const Match match = pattern_.find(line);
  if (!match) {
    return;
  }
  const auto number = parse_count(match[1]);
  const std::string_view found = number ? match[1] : match[0];
  const auto start = static_cast<size_t>(found.data() - line.data());
  double total = 0;
  if (number) {
    total = parse_total(line.substr(start + found.size()));
  }
  const auto index = find_bar(cached_role_of(line.substr(0, start)), total);
  if (!index) {
    return;
  }
  Bar& bar = bars_[*index];
  const double before = bar.sequence.steps();
  if (number) {
    bar.sequence.add(*number, total);
  } else {
    bar.sequence.add_one();
  }
  const Duration elapsed = now - std::exchange(last_match_, now).value_or(now);
  if (bar.sequence.steps() == before) {
    return;
  }
  bar.time += elapsed;
  if (!followed_ || replaces(bar, bars_[*followed_])) {
    followed_ = index;
  }
}

}  // namespace gpusleuth
