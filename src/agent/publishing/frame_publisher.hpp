#pragma once

#include "analysis/live/frame_points.hpp"
#include "client/kafka.hpp"
#include "fleet/stream/frame_wire.hpp"

namespace gpusleuth {

// Sends a node's readings to Kafka. One thread gives them; add_samples() and flush() are safe from any.
class FramePublisher {
 public:
  FramePublisher(std::shared_ptr<KafkaProducer> producer, const Origin& origin);

  // It never waits.
  void observe(const Frame& frame);

  // Of a replay, whose points of one time make a frame. It waits for room.
  void observe(const Point& point);
  void finish_replay();

  void set_faults(const Analysis* analysis);

  void add_samples(Samples& samples) const;
  void flush(Duration patience) const { producer_->flush(patience); }

 private:
  void send(bool may_wait);

  std::shared_ptr<KafkaProducer> producer_;
  FramePoints points_;
  fleet::WireFrame frame_;
};

}  // namespace gpusleuth
