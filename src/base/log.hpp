#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string_view>
#include <utility>

// The program's own log, on standard error: `log::warning("{}: {}", path, error.message)`.
// Each message becomes one line, with secrets masked and control characters replaced. Any thread may log.
namespace gpusleuth::log {

enum class Level : uint8_t { debug, info, notice, warning, error };
enum class Format : uint8_t { text, json };

// Drops messages below `lowest` from now on. Until it is called, the level is info and the format is text.
void configure(Level lowest, Format format);
bool enabled(Level level);

// Writes the message whatever the configured level is. A failure to write is ignored.
void write(Level level, std::string_view message);

// The type of log::info and its siblings. It formats the message only if its level is enabled.
template <Level level>
struct Writer {
  template <class... Args>
  void operator()(fmt::format_string<Args...> format, Args&&... args) const {
    if (enabled(level)) {
      write(level, fmt::format(format, std::forward<Args>(args)...));
    }
  }
};

inline constexpr Writer<Level::debug> debug;
inline constexpr Writer<Level::info> info;
inline constexpr Writer<Level::notice> notice;
inline constexpr Writer<Level::warning> warning;
inline constexpr Writer<Level::error> error;

}  // namespace gpusleuth::log
