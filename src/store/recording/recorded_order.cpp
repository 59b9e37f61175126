#include "store/recording/recorded_order.hpp"

#include <algorithm>

#include "store/recording/chunk.hpp"

namespace gpusleuth {
namespace {

constexpr double kHeldSeconds = 2;

auto place_of(const Point& point) {
  return std::tie(point.time, point.entity->kind, point.entity->host, point.entity->name);
}

}  // namespace

Point RecordedOrder::add(const Point& point) {
  const auto milliseconds = to_milliseconds(std::max(point.time, earliest_open_));
  if (!milliseconds) {
    return point;
  }
  Point recorded{static_cast<double>(*milliseconds) / 1000, point.entity, as_stored(point.values)};
  held_.insert(std::ranges::upper_bound(held_, place_of(recorded), {}, place_of), recorded);
  for (; held_.front().time < held_.back().time - kHeldSeconds; held_.pop_front()) {
    earliest_open_ = held_.front().time + 0.001;
    sink_(held_.front());
  }
  return recorded;
}

void RecordedOrder::flush() { std::ranges::for_each(std::exchange(held_, {}), sink_); }

}  // namespace gpusleuth
