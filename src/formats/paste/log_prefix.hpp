#pragma once

#include <string_view>

#include "model/facts/evidence.hpp"

// What dmesg, syslog, the journal and /dev/kmsg put before a message.
namespace gpusleuth::paste {

// Quick, and by shape alone.
bool has_log_prefix(std::string_view line);

struct LogPrefix {
  Moment moment;
  std::string_view host;
  std::string_view message;  // the whole line where there is no prefix
  bool is_kernel = false;    // the prefix is of a kind that only kernel messages have
};

// A date without a year gets the latest that does not put it after `now`.
LogPrefix parse_log_prefix(std::string_view line, double now);

}  // namespace gpusleuth::paste
