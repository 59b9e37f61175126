#pragma once

#include <tl/expected.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "base/clock.hpp"
#include "trackers/backlog.hpp"
#include "trackers/tracker.hpp"

namespace gpusleuth {

// The arguments of Tracker::conclude().
struct Conclusion {
  double time = 0;
  int64_t step = 0;
  std::string verdict;
  std::string report;
};

// Why a delivery failed, and what to do next: try it again, drop it and go on, or give up on the destination.
struct DeliveryError {
  enum class Next : uint8_t { retry, skip, stop };

  Next next = Next::stop;
  std::string message;
};

using Delivery = tl::expected<void, DeliveryError>;

// MLflow takes no more in a request.
inline constexpr size_t kLargestBatch = 1000;

// Where a tracker's data goes, such as a file or a server. One thread makes all calls, and they may block for ever.
// Nothing is written before open() has succeeded, and points may still follow end().
class Destination {
 public:
  virtual ~Destination() = default;

  virtual Delivery open() = 0;
  virtual Delivery write(std::span<const TaggedPoint> points) = 0;
  virtual Delivery write(const Conclusion& conclusion) = 0;
  virtual Delivery end(bool succeeded) = 0;
};

// Returns a tracker that feeds the destination from a thread of its own, every `interval`. Its messages start with
// `name`.
std::unique_ptr<Tracker> make_tracker(std::string name, std::unique_ptr<Destination> destination, Duration interval);

}  // namespace gpusleuth
