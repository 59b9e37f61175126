#include "formats/system/cgroup.hpp"

#include "base/text.hpp"

namespace gpusleuth {

std::map<std::string, std::string, std::less<>> parse_cgroup_membership(std::string_view text) {
  std::map<std::string, std::string, std::less<>> paths;
  for (const std::string_view line : split_lines(text)) {
    const auto [controllers, path] = cut(cut(line, ":").second, ":");
    for (const std::string_view controller : split(controllers, ',')) {
      if (path.starts_with('/')) {
        paths.emplace(controller, path);
      }
    }
  }
  return paths;
}

std::optional<double> count_cpu_list(std::string_view text) {
  double count = 0;
  for (const std::string_view range : split(text, ',')) {
    const auto [from, to] = cut(range, "-");
    const auto first = parse_number<unsigned>(from);
    auto last = first;
    if (!to.empty()) {
      last = parse_number<unsigned>(to);
    }
    if (!first || !last || *last < *first) {
      return std::nullopt;
    }
    count += *last - *first + 1;
  }
  return count;
}

std::optional<double> parse_cpu_max(std::string_view text) {
  const auto quota = parse_number<double>(consume_word(text));
  const auto period = parse_number<double>(consume_word(text));
  if (quota && period && *quota > 0 && *period > 0) {
    return *quota / *period;
  }
  return std::nullopt;
}

std::optional<double> parse_memory_limit(std::string_view text) {
  constexpr double kUnlimited = 1e18;
  const auto bytes = parse_number<double>(text);
  if (bytes && *bytes >= 0 && *bytes < kUnlimited) {
    return bytes;
  }
  return std::nullopt;
}

std::vector<DeviceLine> parse_device_lines(std::string_view text) {
  std::vector<DeviceLine> lines;
  for (std::string_view line : split_lines(text)) {
    const std::string_view number = consume_word(line);
    if (parse_number<unsigned>(cut(number, ":").first) && parse_number<unsigned>(cut(number, ":").second)) {
      lines.push_back({number, trim(line)});
    }
  }
  return lines;
}

}  // namespace gpusleuth
