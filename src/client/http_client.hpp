#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "client/url.hpp"

namespace gpusleuth {

class Connection;
class TlsContext;

struct HttpSettings {
  // A user with a password comes first, then the token, then the URL's own credentials.
  std::string user;
  std::string password;
  std::string token;

  std::string trusted_certificates;  // a PEM file or a hashed folder; empty for the system's
  bool verify_server = true;
  std::vector<std::string> headers;  // each as "Name: value"

  std::string unix_socket;  // in place of the URL's host
  std::string server_name;  // what the certificate must name, in place of the URL's host

  Duration timeout = 30s;                    // of a whole request, from the name's look-up to the reply's last byte
  size_t largest_reply = size_t{16} << 20U;  // a larger one is an error with the code EFBIG
};

struct HttpReply {
  int status = 0;
  std::string body;
};

// An HTTP/1.1 client for one server, which opens a new connection for each request. It follows no redirect, uses no
// proxy and raises no SIGPIPE. A reply counts as a success whatever its status. One thread at a time may use it.
class HttpClient {
 public:
  HttpClient(Url url, HttpSettings settings);

  // `target` follows the URL's prefix, and starts with a slash.
  Result<HttpReply> get(std::string_view target);
  Result<HttpReply> post(std::string_view target, std::string_view content_type, std::string_view body);
  Result<HttpReply> patch(std::string_view target, std::string_view content_type, std::string_view body);

  // Masks our password and token in a text from the server, since some servers repeat the request's headers.
  [[nodiscard]] std::string without_credentials(std::string text) const;

  [[nodiscard]] const Url& url() const { return url_; }

 private:
  Result<std::unique_ptr<Connection>> connect();
  Result<HttpReply> exchange(std::string_view method, std::string_view target, std::string_view ending);

  Url url_;
  HttpSettings settings_;
  std::string authorization_;
  std::shared_ptr<TlsContext> tls_;  // made by the first https request
};

}  // namespace gpusleuth
