#pragma once

// Parsers for the values of flags, variables and keys. An error quotes the text, and the caller adds where it was set.

#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace gpusleuth {

// Takes true, t, 1, yes and on, and their opposites, in any case.
Result<bool> parse_boolean(std::string_view text);

// Reads Go's form, such as "1m30s" or "250ms". A bare number counts in `bare_unit`. The result is above zero and at
// most a year.
Result<Duration> parse_duration(std::string_view text, Duration bare_unit);

// "2" and "2%" both give 0.02. The result is above 0 and at most 1.
Result<double> parse_percent(std::string_view text);

struct HostPort {
  std::string host;  // empty for every interface
  uint16_t port = 0;

  bool operator==(const HostPort&) const = default;
};

// Reads "HOST:PORT", "[IPv6]:PORT" or ":PORT". The host is returned without brackets, and is not looked up.
Result<HostPort> parse_host_port(std::string_view text);

}  // namespace gpusleuth
