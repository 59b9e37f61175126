#pragma once

// What dmesg, syslog, the journal and /dev/kmsg put before a message.

#include <string_view>

#include "model/facts/evidence.hpp"

namespace gpusleuth::paste {

// A quick test of the line's first characters. It does not check that a date exists.
bool has_log_prefix(std::string_view line);

// The views are into the line that was parsed.
struct LogPrefix {
  Moment moment;             // its line number is not set
  std::string_view host;     // empty unless the prefix has the form "HOST kernel:"
  std::string_view message;  // the whole line if there is no prefix
  bool is_kernel = false;    // the prefix is of a kind that only kernel messages have
};

// A date without a year gets the latest year that does not put it after `now`, which is in Unix seconds.
LogPrefix parse_log_prefix(std::string_view line, double now);

}  // namespace gpusleuth::paste
