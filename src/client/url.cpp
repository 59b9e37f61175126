#include "client/url.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "base/strings/pattern.hpp"
#include "base/text.hpp"

namespace gpusleuth {
namespace {

uint16_t default_port(bool secure) { return secure ? 443 : 80; }

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    std::optional<uint8_t> byte;
    if (text.size() >= 3 && text[0] == '%') {
      byte = parse_number<uint8_t>(text.substr(1, 2), 16);
    }
    if (byte) {
      decoded += static_cast<char>(*byte);
      text.remove_prefix(3);
    } else {
      decoded += text[0];
      text.remove_prefix(1);
    }
  }
  return decoded;
}

}  // namespace

std::string Url::authority() const {
  std::string name = host;
  if (contains(host, ":")) {
    name = fmt::format("[{}]", host);
  }
  if (port == default_port(secure)) {
    return name;
  }
  return fmt::format("{}:{}", name, port);
}

std::string Url::shown() const { return fmt::format("{}://{}{}", secure ? "https" : "http", authority(), prefix); }

Result<Url> parse_url(std::string_view text) {
  const auto [scheme, rest] = cut(trim(text), "://");
  if (!is_one_of(lower_case(scheme), "http https")) {
    return fail("the URL must start with http:// or https://");
  }
  if (std::ranges::any_of(rest, [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    return fail("the URL holds a blank or a character that is not ASCII");
  }
  const size_t authority_end = std::min(rest.find_first_of("/?#"), rest.size());
  // Else a part of such a password would pass for the host or the path, and be shown.
  if (contains(rest.substr(authority_end), "@")) {
    return fail("the URL has an @ after its host; in a password, write / ? # as %2F %3F %23");
  }
  const std::string_view path = cut(rest.substr(authority_end), "#").first;
  if (contains(path, "?")) {
    return fail("the URL must have no query");
  }
  static const Pattern authority(R"(^(?:(.*)@)?(?:([\w.-]+)|\[([[:xdigit:]:.]+)\])(?::(\d+))?$)");
  const Match parts = authority.find(rest.substr(0, authority_end));
  if (!parts) {
    return fail("the URL has no valid HOST or HOST:PORT");
  }
  const bool secure = lower_case(scheme) == "https";
  uint16_t port = default_port(secure);
  if (!parts[4].empty()) {
    port = parse_number<uint16_t>(parts[4]).value_or(0);
  }
  if (port == 0) {
    return fail("the URL's port must be from 1 to 65535");
  }
  const auto [user, password] = cut(parts[1], ":");
  return Url{.secure = secure,
             .host = parts.text(2) + parts.text(3),
             .port = port,
             .prefix = std::string(path.substr(0, path.find_last_not_of('/') + 1)),
             .user = percent_decoded(user),
             .password = percent_decoded(password)};
}

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalnum(byte) != 0 || contains("-._~", {&c, 1})) {
      encoded += c;
    } else {
      encoded += fmt::format("%{:02X}", byte);
    }
  }
  return encoded;
}

}  // namespace gpusleuth
