#pragma once

#include "analysis/live/frame_points.hpp"
#include "client/kafka.hpp"
#include "fleet/streaming/frame_wire.hpp"

namespace gpusleuth {

// Sends a node's readings to Kafka. One thread gives them; add_samples() and flush() are safe from any.
class FramePublisher {
 public:
  FramePublisher(std::shared_ptr<KafkaProducer> producer, const Origin& origin);

  // Sends a live frame. It never waits, so the frame is dropped if Kafka's queue is full.
  void observe(const Frame& frame);

  // Adds a point of a replay. The points of one time are sent as one frame, and this waits for room in the queue.
  void observe(const Point& point);

  // Sends the last frame, and waits until all are delivered.
  void finish_replay();

  // Sets the findings that the next frames carry. `analysis` is null while the node cannot be judged.
  void set_faults(const Analysis* analysis);

  // Adds the counts of frames delivered, dropped and waiting.
  void add_samples(Samples& samples) const;

  // Waits until the queued frames are delivered, or the timeout has passed.
  void flush(Duration timeout) const { producer_->flush(timeout); }

 private:
  void send(bool may_wait);

  std::shared_ptr<KafkaProducer> producer_;
  FramePoints points_;
  fleet::WireFrame frame_;
};

}  // namespace gpusleuth
