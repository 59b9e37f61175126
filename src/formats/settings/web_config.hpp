#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace gpusleuth {

// The settings in Prometheus's web configuration file: TLS, users, headers and a rate limit.
struct WebConfig {
  // A certificate or a key, given either inline or as a file. A relative path has been joined to the configuration's
  // folder.
  struct Pem {
    std::string text;
    std::string path;

    [[nodiscard]] bool is_given() const { return !text.empty() || !path.empty(); }
  };
  struct Tls {
    Pem certificate;
    Pem key;
    Pem client_ca;
    bool asks_client = false;                // for a certificate
    bool requires_client = false;            // refuses one that has no certificate
    bool verifies_client = false;            // against client_ca
    std::vector<std::string> allowed_names;  // of clients' certificates; empty allows all
    int lowest_version = 12;                 // 10 to 13, for TLS 1.0 to 1.3
    int highest_version = 13;
    std::vector<std::string> ciphers;  // IANA's names
    std::vector<std::string> curves;   // OpenSSL's
  };

  std::optional<Tls> tls;                    // absent for plain HTTP
  std::map<std::string, std::string> users;  // each user's bcrypt hash
  std::map<std::string, std::string> headers;
  Duration request_spacing{};  // the mean time between requests; 0 for no limit
  unsigned request_burst = 0;
};

// An unknown key is an error, as in Prometheus: a misspelt one must not leave the port open. Errors name `file` and the
// line.
Result<WebConfig> parse_web_config(std::string_view bytes, const std::string& file);

}  // namespace gpusleuth
