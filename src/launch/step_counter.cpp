#include "launch/step_counter.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gpusleuth {
namespace {

// How many strides one rank's lines may be behind another's.
constexpr double kLongestLag = 4;

std::optional<double> parse_count(std::string_view text) {
  std::string digits(text);
  std::erase(digits, ',');
  return parse_number<double>(digits);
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
  if (starts_again(number, total)) {
    // A bar that is wiped at its end does not show its last steps.
    if (total > last_ && total - last_ <= stride_) {
      steps_ += total - last_;
    }
    previous_end_ = std::max(previous_end_, last_);
    last_ = unconfirmed_ = number;
    return;
  }
  const bool is_back = last_ < previous_end_ / 2 && number >= previous_end_ - (kLongestLag * stride_);
  const bool is_of_last_epoch = is_back && number <= previous_end_ && number - last_ > kLongestLag * stride_;
  if (number <= last_ || is_of_last_epoch) {
    return;
  }
  double stride = number - last_;
  if (is_back && number > previous_end_) {
    // The low numbers were an interlude, and the count goes on from where it was.
    stride = number - previous_end_;
  } else {
    steps_ += unconfirmed_;
  }
  // A leap is a restart from a checkpoint.
  const bool is_leap = stride_ > 0 && stride > kLargestLeap * stride_;
  steps_ += is_leap ? stride_ : stride;
  unconfirmed_ = 0;
  stride_ = stride;
  last_ = number;
}

void StepCounter::feed(std::string_view bytes, std::string& partial, TimePoint now) {
  constexpr size_t kLongestLine = 4096;
  for (size_t end = bytes.find_first_of("\r\n"); end != std::string_view::npos; end = bytes.find_first_of("\r\n")) {
    add_line(partial.append(bytes.substr(0, std::min(end, kLongestLine))), now);
    partial.clear();
    bytes.remove_prefix(end + 1);
  }
  partial.append(bytes.substr(0, kLongestLine - std::min(kLongestLine, partial.size())));
  // tqdm ends a line only when it draws the next.
  if (partial.ends_with(']') && contains(partial, "%|")) {
    add_line(std::exchange(partial, {}), now);
  }
}

StepCounter::Role StepCounter::role_of(std::string_view label) {
  static const Pattern training = word_pattern("train|training");
  static const Pattern evaluation =
      word_pattern("val|valid|validat(?:e|ing|ion)|eval|evaluat(?:e|ing|ion)|test|testing|predict(?:ing|ion)?");
  static const Pattern preparation = word_pattern(
      "sanity|loading|downloading|fetching|resolving|extracting|scanning|caching|map|filter|tokeni[sz]ing|split|"
      "saving");
  static const Pattern metrics(R"(^.*\d\.\d)");
  // A bar's description counts whole. In another line, words before a measurement name that, as in "val 0.3, step 7".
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

// Epochs can differ a little in length.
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

// Where no word tells them apart, the training's bar is the one that takes the most time.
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
  static const Pattern total_pattern(R"(^ ?/ ?(\d[\d,]*))");
  const Match match = pattern_.find(line);
  if (!match || line.empty()) {
    return;
  }
  const auto number = parse_count(match[1]);
  const std::string_view found = number ? match[1] : match[0];
  const auto start = static_cast<size_t>(found.data() - line.data());
  const double total = number ? parse_count(total_pattern.find(line.substr(start + found.size()))[1]).value_or(0) : 0;
  const auto index = find_bar(role_of(line.substr(0, start)), total);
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
