#include "formats/settings/option_values.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace gpusleuth {

Result<bool> parse_boolean(std::string_view text) {
  const std::string word = lower_case(trim(text));
  if (word == "true" || word == "t" || word == "1" || word == "yes" || word == "on") {
    return true;
  }
  if (word == "false" || word == "f" || word == "0" || word == "no" || word == "off") {
    return false;
  }
  return fail("'{}' is neither true nor false", text);
}

Result<Duration> parse_duration(std::string_view text, Duration bare_unit) {
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, double>>(
      {{"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}});
  constexpr std::string_view kDigits = "0123456789.";
  constexpr double kLongest = 366 * 86400.0;
  std::string_view rest = trim(text);
  const auto bare = parse_number<double>(rest);
  double seconds = bare.value_or(0) * to_seconds(bare_unit);
  while (!bare) {
    const std::string_view digits = rest.substr(0, rest.find_first_not_of(kDigits));
    rest.remove_prefix(digits.size());
    const std::string_view name = rest.substr(0, rest.find_first_of(kDigits));
    rest.remove_prefix(name.size());
    const auto amount = parse_number<double>(digits);
    const auto* unit = std::ranges::find(kUnits, trim(name), [](const auto& pair) { return pair.first; });
    if (!amount || unit == kUnits.end()) {
      return fail("'{}' is not a duration such as 500ms, 30s or 5m", text);
    }
    seconds += *amount * unit->second;
    if (rest.empty()) {
      break;
    }
  }
  if (seconds <= 0 || seconds > kLongest) {
    return fail("'{}' must be above zero and at most a year", text);
  }
  return from_seconds(seconds);
}

Result<double> parse_percent(std::string_view text) {
  std::string_view digits = text;
  if (digits.ends_with('%')) {
    digits.remove_suffix(1);
  }
  const auto percent = parse_number<double>(digits);
  if (!percent || *percent <= 0 || *percent > 100) {
    return fail("'{}' is not a percentage above 0 and at most 100", text);
  }
  return *percent / 100;
}

Result<HostPort> parse_host_port(std::string_view text) {
  text = trim(text);
  const size_t colon = text.rfind(':');
  const auto port = parse_number<uint16_t>(text.substr(colon + 1));
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (colon == std::string_view::npos || !port || (!bracketed && contains(host, ":"))) {
    return fail("'{}' is not an address such as :9400, 127.0.0.1:9400 or [::1]:9400", text);
  }
  if (bracketed) {
    host = host.substr(1, host.size() - 2);
  }
  return HostPort{std::string(host), *port};
}

}  // namespace gpusleuth
