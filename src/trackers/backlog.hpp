#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

namespace gpusleuth {

struct CurvePoint {
  double time = 0;  // Unix seconds
  int64_t step = 0;
  double value = 0;
};

struct TaggedPoint : CurvePoint {
  std::string tag;
};

// Points that wait to be delivered. When it holds more than `capacity` points, it drops every second point of each
// curve, so that a long outage costs detail but leaves no gap. It is not thread-safe.
class Backlog {
 public:
  explicit Backlog(size_t capacity) : capacity_(capacity) {}

  void add(const std::string& tag, const CurvePoint& point);

  // Removes at most `most` points, the oldest of each curve first, and returns them in order of step.
  std::vector<TaggedPoint> pop_batch(size_t most);

  [[nodiscard]] size_t size() const { return size_; }

 private:
  struct Curve {
    std::deque<CurvePoint> points;
    size_t stride = 1;  // one of so many points is kept
    size_t offered = 0;
  };

  void thin();

  size_t capacity_;
  size_t size_ = 0;
  std::map<std::string, Curve> curves_;
};

}  // namespace gpusleuth
