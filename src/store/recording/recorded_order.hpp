#pragma once

#include <deque>

#include "model/readings/series.hpp"

namespace gpusleuth {

// Passes live points on exactly as a RecordingReader will give them later: rounded as they are stored, in order of
// time, and within one instant in order of entity. So a live verdict and a later one on the recording cannot differ.
class RecordedOrder {
 public:
  // `sink` gets each point once no earlier one can come, which is a few seconds late.
  explicit RecordedOrder(PointSink sink) : sink_(std::move(sink)) {}

  // Returns the point as it must be recorded. If later points have already been passed on, its time is moved to just
  // after theirs.
  Point add(const Point& point);

  // Passes on all points that are still held.
  void flush();

 private:
  PointSink sink_;
  std::deque<Point> held_;  // in the reader's order
  double earliest_open_ = 0;
};

}  // namespace gpusleuth
