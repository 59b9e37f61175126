#include "views/nested_spans.hpp"

#include <algorithm>
#include <array>
#include <queue>
#include <tuple>

namespace gpusleuth::views {
namespace {

constexpr size_t kDeepest = 512;
constexpr size_t kSpareSplits = 1000;

// A span that has not been opened yet, or the rest of one that was split.
struct Waiting {
  HostSpan span;
  size_t place = 0;  // of the whole span, in its thread

  bool operator>(const Waiting& other) const {
    return std::tie(span.start, other.span.end, place) > std::tie(other.span.start, span.end, other.place);
  }
};

class Nester {
 public:
  explicit Nester(const Profile& profile) : profile_(profile) {}

  std::vector<NestedSpan> nest(const HostThread& thread) && {
    splits_left_ = kSpareSplits + (2 * thread.spans.size());
    nested_.reserve(thread.spans.size() + (thread.spans.size() / 16));
    for (size_t place = 0; place < thread.spans.size(); ++place) {
      const Waiting next{thread.spans[place], place};
      while (!rests_.empty() && next > rests_.top()) {
        open_first_rest();
      }
      open(next);
    }
    while (!rests_.empty()) {
      open_first_rest();
    }
    return std::move(nested_);
  }

 private:
  struct Open {
    size_t piece = 0;  // its place in nested_
    size_t place = 0;  // as in Waiting
  };

  // Of two spans that cross, the one with the higher number is split.
  [[nodiscard]] ptrdiff_t order_of(const HostSpan& span) const {
    using Kind = ProfileName::Kind;
    constexpr std::array kOuterFirst{Kind::annotation, Kind::python, Kind::operation};
    return std::ranges::find(kOuterFirst, profile_.names[span.name].kind) - kOuterFirst.begin();
  }

  HostSpan& innermost() { return nested_[stack_.back().piece].span; }

  void split(HostSpan& span, size_t place, Nanoseconds time) {
    if (splits_left_ > 0) {
      --splits_left_;
      rests_.push({{time, span.end, span.name}, place});
    }
    span.end = time;
  }

  void open_first_rest() {
    const Waiting rest = rests_.top();
    rests_.pop();
    open(rest);
  }

  void open(Waiting next) {
    HostSpan& span = next.span;
    while (!stack_.empty() && innermost().end <= span.start) {
      stack_.pop_back();
    }
    if (stack_.size() >= kDeepest) {
      return;
    }
    while (!stack_.empty() && innermost().end < span.end && order_of(span) < order_of(innermost())) {
      split(innermost(), stack_.back().place, span.start);
      stack_.pop_back();
    }
    if (!stack_.empty() && innermost().end < span.end) {
      split(span, next.place, innermost().end);
    }
    nested_.push_back({span, static_cast<uint32_t>(stack_.size())});
    stack_.push_back({nested_.size() - 1, next.place});
  }

  const Profile& profile_;
  size_t splits_left_ = 0;
  std::vector<NestedSpan> nested_;
  std::vector<Open> stack_;
  std::priority_queue<Waiting, std::vector<Waiting>, std::greater<>> rests_;
};

}  // namespace

std::vector<NestedSpan> nest_spans(const Profile& profile, const HostThread& thread) {
  return Nester(profile).nest(thread);
}

}  // namespace gpusleuth::views
