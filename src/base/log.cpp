#include "base/log.hpp"

#include <unistd.h>
#include <nlohmann/json.hpp>

#include <array>
#include <atomic>
#include <string>

#include "base/clock.hpp"
#include "base/strings/secrets.hpp"
#include "base/strings/timestamp.hpp"
#include "base/strings/unicode.hpp"

namespace gpusleuth::log {
namespace {

std::atomic<Level> lowest_level = Level::info;
std::atomic<Format> line_format = Format::text;

}  // namespace

void configure(Level lowest, Format format) {
  lowest_level = lowest;
  line_format = format;
}

bool enabled(Level level) { return level >= lowest_level; }

void write(Level level, std::string_view message) {
  constexpr std::array<std::string_view, 5> kNames{"debug", "info", "notice", "warning", "error"};
  const std::string_view name = kNames.at(static_cast<size_t>(level));
  const std::string masked = mask_secrets(message);
  std::string line;
  if (line_format == Format::json) {
    // As ASCII, so that no control character of Unicode reaches a terminal.
    line = nlohmann::ordered_json{{"time", rfc3339(unix_seconds())}, {"level", name}, {"msg", valid_utf8(masked)}}.dump(
        -1, ' ', true);
  } else if (level == Level::info) {
    line = printable(masked);
  } else {
    line = fmt::format("{}: {}", name, printable(masked));
  }
  line += '\n';
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), line.size());
}

}  // namespace gpusleuth::log
