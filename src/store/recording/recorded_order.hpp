#pragma once

#include <deque>

#include "model/readings/series.hpp"

namespace gpusleuth {

// Gives live points exactly as a RecordingReader will give them later: rounded as they are stored, in order of time,
// and those of one instant in order of entity. So a live judgement and a later one cannot differ.
class RecordedOrder {
 public:
  // `sink` gets each point once no earlier one can come, which is a few seconds late.
  explicit RecordedOrder(PointSink sink) : sink_(std::move(sink)) {}

  // Returns the point to record. One that comes too late for its time gets the earliest time that is still open.
  Point add(const Point& point);

  // Gives all that is left.
  void flush();

 private:
  PointSink sink_;
  std::deque<Point> held_;  // in the reader's order
  double earliest_open_ = 0;
};

}  // namespace gpusleuth
