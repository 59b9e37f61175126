#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

namespace gpusleuth {

struct CurvePoint {
  double time = 0;
  int64_t step = 0;
  double value = 0;
};

struct TaggedPoint : CurvePoint {
  std::string tag;
};

// Points that wait to be delivered. When it is full it thins every curve by half, so that a long outage costs
// detail and leaves no gap.
class Backlog {
 public:
  explicit Backlog(size_t capacity) : capacity_(capacity) {}

  void add(const std::string& tag, const CurvePoint& point);

  // The oldest points of each curve, in order of step.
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
