#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace gpusleuth {

// Where a server's API starts.
struct Url {
  bool secure = false;
  std::string host;  // an IPv6 address without its brackets
  uint16_t port = 0;
  std::string prefix;  // "/mlflow" or empty
  std::string user;
  std::string password;

  // "host:port", without the scheme's own port.
  [[nodiscard]] std::string authority() const;

  // Without the credentials, and so fit for a message.
  [[nodiscard]] std::string shown() const;
};

// Accepts http and https URLs without a query. An error never quotes the text, which may hold a password.
Result<Url> parse_url(std::string_view text);

// Escapes a text for use as a value in a query, or as one segment of a path.
std::string percent_encoded(std::string_view text);

}  // namespace gpusleuth
