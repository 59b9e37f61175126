#pragma once

#include <map>
#include <set>
#include <vector>

#include "model/readings/frame.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth {

// Turns a live node's frames into points: counters into rates, and each GPU into an entity. A frame has the latest
// reading of everything, but a point has only the readings that this object has not emitted before. Frames may be
// skipped. It is for one thread.
class FramePoints {
 public:
  explicit FramePoints(std::string host) : host_(std::move(host)) {}

  // Gives `sink` a point for the GPU, unless it has no new reading. States and limits are repeated once a minute. A MIG
  // instance gets a point of its own, under the name "GPU.INSTANCE". If `instances` is not null, only those do. An
  // empty `workload` is replaced by the names of the tenants.
  void emit_gpu_points(const std::vector<Event>& events, const Gpu& gpu, const std::string& workload, double time,
                       const PointSink& sink, const std::set<unsigned>* instances = nullptr);

  // Gives `sink` the points of the host and its disks, at most once a second.
  void emit_host_points(const Frame& frame, double time, const PointSink& sink);

 private:
  // What has been emitted for one GPU or instance.
  struct Emitted {
    EntityPointer entity;
    std::array<TimePoint, kSignals.size()> read_at{};  // of each signal's latest reading in a point
    Values times;                                      // of that point
  };

  // Returns the same object as last time if the entity has not changed, as EntityPointer promises.
  EntityPointer intern(Entity entity);
  void emit_new_readings(Point point, const ReadTimes& read_times, const Samples& samples, const PointSink& sink);
  bool is_new_level(const Sample& sample);

  std::string host_;
  std::map<std::pair<EntityKind, std::string>, EntityPointer> entities_;
  std::map<std::string, Emitted> emitted_;  // by the entity's name
  std::map<Metric, TimePoint> levels_read_at_;
  Samples counters_;  // as of counted_at_
  TimePoint counted_at_;
  std::set<std::string, std::less<>> busy_disks_;
};

}  // namespace gpusleuth
