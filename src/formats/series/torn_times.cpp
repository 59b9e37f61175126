#include "formats/series/torn_times.hpp"

#include "base/strings/timestamp.hpp"
#include "base/text.hpp"

namespace gpusleuth::series {
namespace {

constexpr double kMonth = 31 * 86400;

// Points whose time is near the times accepted so far pass at once. Others are held back until later rows confirm them.
class TornTimeFilter final : public LogParser {
 public:
  explicit TornTimeFilter(std::unique_ptr<LogParser> parser) : parser_(std::move(parser)) {}

  bool parse_line(std::string_view line, std::vector<Point>& out) override {
    const size_t before = out.size();
    const bool understood = parser_->parse_line(line, out);
    filter_new_points(out, before);
    return understood;
  }

  void finish(std::vector<Point>& out) override {
    const size_t before = out.size();
    parser_->finish(out);
    filter_new_points(out, before);
    resolve_held(out);
  }

  [[nodiscard]] std::string_view format() const override { return parser_->format(); }
  [[nodiscard]] TimeBase time_base() const override { return parser_->time_base(); }
  [[nodiscard]] Status check_size() const override { return parser_->check_size(); }

  [[nodiscard]] std::vector<std::string> notes() const override {
    std::vector<std::string> notes = parser_->notes();
    if (dropped_ > 0) {
      std::string example;
      if (time_base() == TimeBase::absolute) {
        example = fmt::format(", such as {},", rfc3339(first_dropped_));
      }
      notes.push_back(
          fmt::format("the readings at {} far from all the others{} are left out, as the time is likely damaged",
                      counted(dropped_, "time"), example));
    }
    return notes;
  }

 private:
  // The points of consecutive lines with one time.
  struct Instant {
    double time = 0;
    size_t lines = 0;
    size_t last_line = 0;
    std::vector<Point> points;
  };

  [[nodiscard]] bool is_within(double time, double tolerance) const {
    return time >= first_ - tolerance && time <= last_ + tolerance;
  }

  void accept(double time) {
    first_ = std::min(first_, time);
    last_ = std::max(last_, time);
  }

  // Looks at the points that the latest line has added to `out`, which start at `from`.
  void filter_new_points(std::vector<Point>& out, size_t from) {
    ++line_;
    for (; from < out.size() && is_within(out[from].time, tolerance_); ++from) {
      accept(out[from].time);
      held_in_a_row_ = 0;
    }
    if (from == out.size() || time_base() == TimeBase::counted || time_base() == TimeBase::none) {
      return;
    }
    const auto start = out.begin() + static_cast<ptrdiff_t>(from);
    std::vector<Point> rest(std::make_move_iterator(start), std::make_move_iterator(out.end()));
    out.erase(start, out.end());
    for (Point& point : rest) {
      hold(std::move(point), out);
    }
  }

  void hold(Point point, std::vector<Point>& out) {
    constexpr double kLongestSample = 0.5;
    constexpr size_t kMostHeld = 1024;
    constexpr size_t kSurelyWhole = 4096;
    const bool is_new = held_in_a_row_ == 0 || std::abs(point.time - held_.back().time) > kLongestSample;
    if (is_new) {
      held_.push_back({point.time});
      ++held_in_a_row_;
    }
    Instant& instant = held_.back();
    if (std::exchange(instant.last_line, line_) != line_) {
      ++instant.lines;
    }
    instant.points.push_back(std::move(point));
    if (is_new) {
      accept_close_times();
      release(out, tolerance_);
    }
    // A time that so many lines share is not torn, and holding a large fleet's whole sample would take much memory.
    if (!held_.empty() && held_.back().lines >= kSurelyWhole) {
      accept(held_.back().time);
      release(out, tolerance_);
    }
    if (held_.size() > kMostHeld) {
      resolve_held(out);
    }
  }

  // If two of the latest three held times are close, the log goes on after a gap, and they are accepted. If none are,
  // the log's steps are that long, and the tolerance grows.
  void accept_close_times() {
    std::vector<double> times;
    for (const Instant& instant : std::span(held_).last(std::min<size_t>(held_in_a_row_, 3))) {
      times.push_back(instant.time);
    }
    std::ranges::sort(times);
    if (times.size() == 3) {
      const double shorter_step = std::min(times[1] - times[0], times[2] - times[1]);
      if (shorter_step > tolerance_) {
        tolerance_ = std::min(4 * shorter_step, kMonth);
      }
    }
    for (size_t at = 1; at < times.size(); ++at) {
      if (times[at] - times[at - 1] <= tolerance_) {
        accept(times[at - 1]);
        accept(times[at]);
      }
    }
  }

  // Passes on the held points that lie within `tolerance` of the accepted times.
  void release(std::vector<Point>& out, double tolerance) {
    if (!held_.empty() && is_within(held_.back().time, tolerance)) {
      held_in_a_row_ = 0;
    }
    for (auto instant = held_.begin(); instant != held_.end();) {
      if (is_within(instant->time, tolerance)) {
        accept(instant->time);
        std::ranges::move(instant->points, std::back_inserter(out));
        instant = held_.erase(instant);
      } else {
        ++instant;
      }
    }
    held_in_a_row_ = std::min(held_in_a_row_, held_.size());
  }

  // Decides on all that is still held. A lone time that several lines share is a real sample, unless it is over a month
  // away. The others are dropped.
  void resolve_held(std::vector<Point>& out) {
    const bool has_accepted = first_ <= last_;
    if (has_accepted) {
      release(out, std::max(tolerance_, last_ - first_));
    }
    for (Instant& instant : std::exchange(held_, {})) {
      if (!has_accepted || (instant.lines > 1 && is_within(instant.time, kMonth))) {
        std::ranges::move(instant.points, std::back_inserter(out));
      } else if (++dropped_ == 1) {
        first_dropped_ = instant.time;
      }
    }
    held_in_a_row_ = 0;
  }

  std::unique_ptr<LogParser> parser_;
  double first_ = HUGE_VAL;  // of the accepted times
  double last_ = -HUGE_VAL;
  double tolerance_ = 3600;  // in seconds
  std::vector<Instant> held_;
  size_t held_in_a_row_ = 0;  // at the end of those, with no accepted point between them
  size_t line_ = 0;
  double dropped_ = 0;
  double first_dropped_ = 0;
};

}  // namespace

std::unique_ptr<LogParser> without_torn_times(std::unique_ptr<LogParser> parser) {
  return std::make_unique<TornTimeFilter>(std::move(parser));
}

}  // namespace gpusleuth::series
