// A log or a table as a source of points.

#include <sys/stat.h>
#include <boost/unordered/unordered_flat_map.hpp>

#include <deque>

#include "intake/line_file.hpp"
#include "intake/series_source.hpp"

namespace gpusleuth {
namespace {

using namespace series;

// Streams the file on the assumption that it is in order of time. If that proves wrong it reports `disorder`, and after
// rewind() it sorts all values in memory.
class LogSource final : public SeriesSource {
 public:
  LogSource(std::string name, std::shared_ptr<const Fd> file, double size)
      : name_(std::move(name)), file_(std::move(file)), size_(size), input_{name_} {}

  Status rewind() override {
    next_sorted_ = conflicts_ = 0;
    if (!sorted_.empty()) {
      return {};
    }
    start_parser();
    if (in_order_) {
      return Status();
    }
    return sort_all();
  }

  Result<Step> next(Point& point) override {
    if (!in_order_) {
      return next_sorted(point);
    }
    while (next_ready_ == ready_count_) {
      drop_given_points();
      const Result<bool> more = parse_more();
      if (!more) {
        return fail(more.error());
      }
      for (Point& parsed : parsed_) {
        if (!join(parsed)) {
          in_order_ = false;
          return Step::disorder;
        }
      }
      if (!*more) {
        ready_count_ = points_.size();
        if (points_.empty()) {
          release_buffers();
          return Step::end;
        }
      }
    }
    point = std::move(points_[next_ready_++]);
    return Step::point;
  }

  [[nodiscard]] Input input() const override {
    Input input = input_;
    if (parser_) {
      input.notes = parser_->notes();
    }
    if (conflicts_ > 0) {
      input.notes.push_back(
          fmt::format("{} values are dropped, as they differ from another of the same device and time; if the rows are "
                      "of several GPUs or hosts, name the columns gpu and host",
                      conflicts_));
    }
    input.is_incomplete = conflicts_ > 0;
    if (!problem_.empty()) {
      input.is_incomplete = true;
      input.notes.push_back("it was not read to its end: " + problem_);
    }
    return input;
  }

  [[nodiscard]] TimeBase time_base() const override {
    if (!parser_) {
      return TimeBase::none;
    }
    return parser_->time_base();
  }
  [[nodiscard]] double progress() const override {
    if (!in_order_) {
      return static_cast<double>(next_sorted_) / static_cast<double>(sorted_.size());
    }
    if (!lines_) {
      return 1;
    }
    return lines_->bytes_read() / size_;
  }

 private:
  // One reading of a file that has to be sorted. It is far smaller than a Point.
  struct Value {
    double time;
    double value;
    uint32_t entity;
    Signal signal;
  };
  // An entity's latest point.
  struct Seen {
    double time = -1;
    size_t place = 0;  // among the points of its instant
  };

  void start_parser() {
    size_t looked_at = 0;
    lines_ = std::make_unique<LineFile>(*file_);
    parser_ = choose_parser([&](std::string_view& line) { return lines_->next(line) && ++looked_at > 0; });
    input_ = {.path = name_};
    problem_.clear();
    if (parser_) {
      input_.formats.emplace_back(parser_->format());
      lines_ = std::make_unique<LineFile>(*file_);
    } else {
      input_.lines = looked_at;
      problem_ = lines_->problem();
    }
    ended_ = !parser_;
    points_.clear();
    seen_.clear();
    next_ready_ = ready_count_ = 0;
    latest_ = -1;
  }

  // Returns false once there is no more.
  Result<bool> parse_more() {
    parsed_.clear();
    std::string_view line;
    if (!ended_ && lines_->next(line)) {
      ++input_.lines;
      if (!parser_->parse_line(line, parsed_) && ++input_.lines_not_understood == 1) {
        input_.first_not_understood = lines_->line_number();
      }
      if (const Status sized = parser_->check_size(); !sized) {
        return fail("{} {}", name_, sized.error().message);
      }
      return true;
    }
    if (!std::exchange(ended_, true)) {
      problem_ = lines_->problem();
      parser_->finish(parsed_);
      input_.formats = {std::string(parser_->format())};
    }
    return false;
  }

  // Adds a parsed point to those of the latest instant, and merges it with one of the same entity. A new instant makes
  // the earlier points ready to be given. Returns false if the time has gone back.
  bool join(Point& point) {
    // The rows of one sample may be stamped a moment apart, in any order.
    constexpr double kJitter = 0.5;
    if (points_.size() > ready_count_ && point.time != points_.back().time) {
      ready_count_ = points_.size();
      // Each new job makes new entities, so old ones are forgotten. That is safe, since a point older than the jitter
      // counts as disorder whatever its entity.
      if (constexpr size_t kFew = 4096; seen_.size() > kFew + (2 * recently_seen_)) {
        boost::unordered::erase_if(seen_, [&](const auto& entry) { return entry.second.time < latest_ - kJitter; });
        recently_seen_ = seen_.size();
      }
    }
    Seen& seen = seen_[point.entity.get()];
    if (const size_t at = ready_count_ + seen.place; at < points_.size() && points_[at].entity == point.entity) {
      for (const SignalInfo& about : kSignals) {
        if (std::abs(points_[at].values[about.signal] - point.values[about.signal]) > 0) {
          ++conflicts_;
        }
      }
      points_[at].values.fill_from(point.values);
      return true;
    }
    if (point.time <= seen.time || point.time < latest_ - kJitter) {
      return false;
    }
    seen = {point.time, points_.size() - ready_count_};
    latest_ = std::max(latest_, point.time);
    points_.push_back(std::move(point));
    return true;
  }

  // The analysis needs most memory when it concludes, which is after all files have been read.
  void release_buffers() {
    lines_.reset();
    parsed_ = std::vector<Point>();
    seen_ = decltype(seen_)();
  }

  void drop_given_points() {
    points_.erase(points_.begin(), points_.begin() + static_cast<ptrdiff_t>(ready_count_));
    next_ready_ = ready_count_ = 0;
  }

  void keep_values(const Point& point, uint32_t entity) {
    for (const SignalInfo& about : kSignals) {
      if (point.values.has(about.signal)) {
        sorted_.push_back({point.time, point.values[about.signal], entity, about.signal});
      }
    }
  }

  Status sort_all() {
    constexpr size_t kMostValues = 100'000'000;
    using Traits = std::map<std::string, std::string>;
    std::map<std::tuple<EntityKind, std::string, std::string, std::string, std::string, Traits>, uint32_t> numbers;
    EntityPointer last;
    uint32_t number = 0;
    for (bool more = true; more;) {
      const Result<bool> parsed = parse_more();
      if (!parsed) {
        return fail(parsed.error());
      }
      more = *parsed;
      for (const Point& point : parsed_) {
        if (const Entity& e = *point.entity; std::exchange(last, point.entity) != point.entity) {
          number = numbers.try_emplace({e.kind, e.host, e.name, e.model, e.workload, e.traits}, entities_.size())
                       .first->second;
          if (number == entities_.size()) {
            entities_.push_back(point.entity);
          }
        }
        keep_values(point, number);
      }
      if (sorted_.size() > kMostValues) {
        return fail("{} is not in order of time, and too large to sort here; sort it by its time column", name_);
      }
    }
    std::ranges::sort(sorted_, {}, [](const Value& value) { return std::pair(value.time, value.entity); });
    return {};
  }

  Step next_sorted(Point& point) {
    if (next_sorted_ == sorted_.size()) {
      return Step::end;
    }
    const Value first = sorted_[next_sorted_];
    point = {first.time, entities_[first.entity]};
    for (; next_sorted_ < sorted_.size() && sorted_[next_sorted_].time == first.time &&
           sorted_[next_sorted_].entity == first.entity;
         ++next_sorted_) {
      const Value& next = sorted_[next_sorted_];
      if (std::abs(std::exchange(point.values[next.signal], next.value) - next.value) > 0) {
        ++conflicts_;
      }
    }
    return Step::point;
  }

  std::string name_;
  std::shared_ptr<const Fd> file_;
  double size_;
  std::unique_ptr<LineFile> lines_;
  std::unique_ptr<LogParser> parser_;
  Input input_;
  std::string problem_;  // why the file ended early
  bool ended_ = false;
  std::vector<Point> parsed_;

  size_t conflicts_ = 0;  // values that differ from another of the same entity and time
  bool in_order_ = true;
  std::vector<Point> points_;  // those that are ready to be given, and then those of the latest instant
  size_t ready_count_ = 0;
  size_t next_ready_ = 0;
  boost::unordered_flat_map<const Entity*, Seen> seen_;  // flat, since a fleet's table looks one up for every row
  size_t recently_seen_ = 0;
  double latest_ = -1;

  std::deque<Value> sorted_;
  std::vector<EntityPointer> entities_;
  size_t next_sorted_ = 0;
};

}  // namespace

std::unique_ptr<SeriesSource> open_log_source(std::string name, std::shared_ptr<const Fd> file) {
  struct stat about{};
  fstat(file->get(), &about);
  return std::make_unique<LogSource>(std::move(name), std::move(file), static_cast<double>(about.st_size));
}

}  // namespace gpusleuth
