#pragma once

#include <optional>
#include <string>

namespace gpusleuth {

struct Evidence {
  std::string source;  // a file, or what was asked on a live node
  size_t line = 0;     // from 1; 0 where there is none
  std::string text;

  bool operator==(const Evidence&) const = default;
};

template <class T>
struct Fact {
  T value{};
  Evidence from;
};

using Number = Fact<double>;
using Text = Fact<std::string>;

template <class T>
std::optional<T> value_of(const std::optional<Fact<T>>& fact) {
  if (!fact) {
    return std::nullopt;
  }
  return fact->value;
}

// When a line was logged, by whichever clocks its prefix shows.
struct Moment {
  std::optional<double> time;  // Unix seconds
  std::optional<double> uptime;
  bool year_guessed = false;  // good for ordering, but not to be shown
  size_t line = 0;
};

// Absent where the two have no clock in common.
inline std::optional<double> seconds_between(const Moment& from, const Moment& to) {
  if (from.time && to.time) {
    return *to.time - *from.time;
  }
  if (from.uptime && to.uptime) {
    return *to.uptime - *from.uptime;
  }
  return std::nullopt;
}

inline bool is_before(const Moment& first, const Moment& second) {
  const double gap = seconds_between(first, second).value_or(0);
  if (gap != 0) {
    return gap > 0;
  }
  return first.line < second.line;
}

}  // namespace gpusleuth
