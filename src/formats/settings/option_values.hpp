#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace gpusleuth {

Result<bool> parse_boolean(std::string_view text);

// Go's form, as in "1m30s" or "250ms". A bare number counts in `bare_unit`.
Result<Duration> parse_duration(std::string_view text, Duration bare_unit);

// "2" and "2%" both give 0.02.
Result<double> parse_percent(std::string_view text);

struct HostPort {
  std::string host;  // empty for every interface
  uint16_t port = 0;

  bool operator==(const HostPort&) const = default;
};

// "HOST:PORT", "[IPv6]:PORT" or ":PORT".
Result<HostPort> parse_host_port(std::string_view text);

}  // namespace gpusleuth
