#pragma once

// Encodes and decodes the frames that agents publish to Kafka. frame.proto declares the format.

#include "base/error.hpp"
#include "model/reports/node_view.hpp"

namespace gpusleuth::fleet {

// One tick of readings from one host, with the faults that its agent reports.
struct WireFrame {
  std::string host;
  int64_t time_ms = 0;  // Unix time
  Origin::Kind origin = Origin::Kind::live;
  std::vector<Point> points;
  std::vector<Finding> faults;
  bool is_judged = false;  // the agent has judged the node, so a reader adds no faults of its own
};

std::string encode_frame(const WireFrame& frame);

// A cache for decode_body(): the entities of a host's last frame, each with its encoded bytes.
using KnownEntities = std::vector<std::pair<std::string, EntityPointer>>;

// Reads only the host, the time and the origin into `frame`. It fails for a malformed frame or an unknown version.
Status decode_head(std::string_view bytes, WireFrame& frame);

// Reads the points and faults into a `frame` that decode_head() has filled in. It fails for a malformed frame.
Status decode_body(std::string_view bytes, WireFrame& frame, KnownEntities& known);

std::string encode_fault(const Finding& fault);

// Returns nothing for a fault without an id. Malformed bytes throw protozero::exception.
std::optional<Finding> decode_fault(std::string_view bytes, const std::string& host);

}  // namespace gpusleuth::fleet
