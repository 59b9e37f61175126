#pragma once

#include <map>
#include <set>
#include <vector>

#include "model/readings/frame.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth {

// Turns a live node's frames into points: counters into rates, and each GPU into an entity. A frame has the latest
// reading of everything, but a point only those that no earlier point of this object has had. Frames may be skipped.
class FramePoints {
 public:
  explicit FramePoints(std::string host) : host_(std::move(host)) {}

  // Gives no point for a GPU of which nothing is new. States and limits are repeated if a minute would pass without.
  // A MIG instance is a GPU of its own here, named "GPU.INSTANCE"; with `instances`, only those are given.
  // Without `workload`, its tenants name it.
  void take_gpu(const std::vector<Event>& events, const Gpu& gpu, const std::string& workload, double time,
                const PointSink& sink, const std::set<unsigned>* instances = nullptr);

  // The host and its disks, at most once a second.
  void take_host(const Frame& frame, double time, const PointSink& sink);

 private:
  // Of one GPU or instance.
  struct Given {
    EntityPointer entity;
    std::array<TimePoint, kSignals.size()> read_at{};  // of each signal's latest reading in a point
    Values times;                                      // of that point
  };

  EntityPointer same_as_before(Entity entity);
  void give_what_is_new(Point point, const ReadTimes& read_times, const Samples& samples, const PointSink& sink);
  bool is_new_level(const Sample& sample);

  std::string host_;
  std::map<std::pair<EntityKind, std::string>, EntityPointer> entities_;
  std::map<std::string, Given> given_;  // by the entity's name
  std::map<Metric, TimePoint> levels_read_at_;
  Samples counters_;
  TimePoint counted_at_;
  std::set<std::string, std::less<>> busy_disks_;
};

}  // namespace gpusleuth
