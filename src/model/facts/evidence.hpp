#pragma once

#include <optional>
#include <string>

namespace gpusleuth {

// Where a fact came from. Reports quote it, so that a reader can check each finding.
struct Evidence {
  std::string source;  // a file, or what was asked on a live node
  size_t line = 0;     // from 1; 0 where there is none
  std::string text;

  bool operator==(const Evidence&) const = default;
};

// A value together with the line that it was read from.
template <class T>
struct Fact {
  T value{};
  Evidence from;
};

using Number = Fact<double>;
using Text = Fact<std::string>;

// The fact's value without its evidence; absent if the fact is.
template <class T>
std::optional<T> value_of(const std::optional<Fact<T>>& fact) {
  if (!fact) {
    return std::nullopt;
  }
  return fact->value;
}

// When a line was logged, by whichever clocks its prefix shows.
struct Moment {
  std::optional<double> time;    // Unix seconds
  std::optional<double> uptime;  // seconds since the boot
  bool year_guessed = false;     // the line gave no year, so `time` can order events but must not be shown
  size_t line = 0;               // counted from 1; 0 if there is none
};

// Negative if `to` is the earlier moment. Absent if the two have no clock in common.
inline std::optional<double> seconds_between(const Moment& from, const Moment& to) {
  if (from.time && to.time) {
    return *to.time - *from.time;
  }
  if (from.uptime && to.uptime) {
    return *to.uptime - *from.uptime;
  }
  return std::nullopt;
}

// Compares by the clocks. If they are equal or cannot be compared, the line numbers decide.
inline bool is_before(const Moment& first, const Moment& second) {
  const double gap = seconds_between(first, second).value_or(0);
  if (gap != 0) {
    return gap > 0;
  }
  return first.line < second.line;
}

}  // namespace gpusleuth
