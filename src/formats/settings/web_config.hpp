#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace gpusleuth {

// Prometheus's web configuration file.
struct WebConfig {
  // PEM, given in place or by a path that has been made to start at the file's folder.
  struct Pem {
    std::string text;
    std::string path;

    [[nodiscard]] bool is_given() const { return !text.empty() || !path.empty(); }
  };
  struct Tls {
    Pem certificate;
    Pem key;
    Pem client_ca;
    bool asks_client = false;
    bool requires_client = false;
    bool verifies_client = false;
    std::vector<std::string> allowed_names;
    int lowest_version = 12;  // 10 to 13
    int highest_version = 13;
    std::vector<std::string> ciphers;  // IANA's names
    std::vector<std::string> curves;   // OpenSSL's
  };

  std::optional<Tls> tls;
  std::map<std::string, std::string> users;  // their bcrypt hashes
  std::map<std::string, std::string> headers;
  Duration request_spacing{};  // 0 for no limit
  unsigned request_burst = 0;
};

// Unknown keys are errors, as in Prometheus: a misspelt one must not leave the port open.
Result<WebConfig> parse_web_config(std::string_view bytes, const std::string& file);

}  // namespace gpusleuth
