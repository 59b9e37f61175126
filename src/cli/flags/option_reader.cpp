#include "cli/flags/option_reader.hpp"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>

#include "base/files.hpp"

namespace gpusleuth {

Result<Duration> parse_seconds(std::string_view text) { return parse_duration(text, 1s); }

Result<unsigned> parse_count(std::string_view text) {
  const auto count = parse_number<unsigned>(text);
  if (count) {
    return Result<unsigned>(*count);
  }
  return fail("'{}' is not a whole number", text);
}

Result<std::string> parse_root(const std::string& text) {
  if (!Folder(text).exists(".")) {
    return fail("{} is not a folder that can be read", text);
  }
  return Folder(text).resolved();
}

Result<std::vector<std::string>> parse_list(std::string_view text) {
  std::vector<std::string> items;
  const char separator = text.ends_with('\n') ? '\n' : ',';
  std::ranges::transform(split(text, separator), std::back_inserter(items),
                         [](std::string_view item) { return std::string(trim(item)); });
  std::erase(items, "");
  return items;
}

Result<Url> parse_agent_url(const std::string& address) {
  if (contains(address, "://")) {
    return parse_url(address);
  }
  // The colons of an IPv6 address stand between brackets.
  if (contains(std::string_view(address).substr(address.rfind(']') + 1), ":")) {
    return parse_url("http://" + address);
  }
  return parse_url(fmt::format("http://{}:9400", address));
}

std::string own_host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size());
  return from_c_array(name);
}

std::string host_name(const std::string& root) {
  if (const char* node = std::getenv("NODE_NAME"); node != nullptr && *node != '\0') {
    return node;
  }
  std::string name = Folder(root).text("proc/sys/kernel/hostname");
  if (name.empty()) {
    return own_host_name();
  }
  return name;
}

}  // namespace gpusleuth
