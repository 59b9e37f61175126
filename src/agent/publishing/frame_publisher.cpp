#include "agent/publishing/frame_publisher.hpp"

#include <algorithm>

namespace gpusleuth {
namespace {

int64_t milliseconds_of(double time) { return std::llround(std::clamp(time, 0.0, 1e11) * 1000); }

}  // namespace

FramePublisher::FramePublisher(std::shared_ptr<KafkaProducer> producer, const Origin& origin)
    : producer_(std::move(producer)),
      points_(origin.host),
      frame_{.host = origin.host.empty() ? "replay" : origin.host, .origin = origin.kind} {}

void FramePublisher::observe(const Frame& frame) {
  const PointSink keep = [&](const Point& point) { frame_.points.push_back(point); };
  for (const Gpu& gpu : frame.gpus) {
    points_.emit_gpu_points(frame.events, gpu, "", frame.time, keep);
  }
  points_.emit_host_points(frame, frame.time, keep);
  frame_.time_ms = milliseconds_of(frame.time);
  // A node whose driver does not load has only its faults to tell.
  if (!frame_.points.empty() || !frame_.faults.empty()) {
    send(false);
  }
}

void FramePublisher::observe(const Point& point) {
  if (milliseconds_of(point.time) != frame_.time_ms && !frame_.points.empty()) {
    send(true);
  }
  frame_.time_ms = milliseconds_of(point.time);
  frame_.points.push_back(point);
}

void FramePublisher::finish_replay() {
  if (!frame_.points.empty()) {
    send(true);
  }
  flush(1h);
}

// The stream's own Diagnoser finds the causes.
void FramePublisher::set_faults(const Analysis* analysis) {
  frame_.faults.clear();
  // A replay's findings are of all its past, and the stream tells of the present.
  frame_.is_judged = analysis != nullptr && frame_.origin != Origin::Kind::replay;
  if (analysis == nullptr) {
    return;
  }
  for (const Finding& finding : analysis->report.findings) {
    if (finding.severity > Severity::info && !finding.is_cause() && !finding.is_about_job()) {
      frame_.faults.push_back(finding);
    }
  }
}

void FramePublisher::send(bool may_wait) {
  producer_->send(frame_.host, fleet::encode_frame(frame_), may_wait);
  frame_.points.clear();
}

void FramePublisher::add_samples(Samples& samples) const {
  const KafkaProducer::Counts counts = producer_->counts();
  add(samples, Metric::kafka_frames, counts.delivered, "delivered");
  add(samples, Metric::kafka_frames, counts.dropped, "dropped");
  add(samples, Metric::kafka_waiting, counts.waiting);
}

}  // namespace gpusleuth
