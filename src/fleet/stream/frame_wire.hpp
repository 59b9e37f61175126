#pragma once

// Frames as they travel. frame.proto declares the format.

#include "base/error.hpp"
#include "model/reports/node_view.hpp"

namespace gpusleuth::fleet {

struct WireFrame {
  std::string host;
  int64_t time_ms = 0;
  Origin::Kind origin = Origin::Kind::live;
  std::vector<Point> points;
  std::vector<Finding> faults;
  bool is_judged = false;  // the faults are all that its agent finds
};

std::string encode_frame(const WireFrame& frame);

// The entities of a host's last frame with their bytes, so that the same need not be read and made again.
using KnownEntities = std::vector<std::pair<std::string, EntityPointer>>;

// Reads the host and the time alone.
Status decode_head(std::string_view bytes, WireFrame& frame);

// Reads the rest, after that.
Status decode_body(std::string_view bytes, WireFrame& frame, KnownEntities& known);

std::string encode_fault(const Finding& fault);

// Nothing for one without an id.
std::optional<Finding> decode_fault(std::string_view bytes, const std::string& host);

}  // namespace gpusleuth::fleet
