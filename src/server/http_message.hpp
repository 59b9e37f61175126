#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpusleuth {

// A parsed request. Its views point into the connection, and are valid only while the request is being routed.
struct HttpRequest {
  std::string_view method;
  std::string_view target;  // the path and the query
  std::string_view accept_encoding;
  std::string_view host;
  bool is_local = false;        // from loopback, and not passed on by a proxy there
  std::string_view fetch_site;  // the Sec-Fetch-Site header, in which a browser says what kind of page made the request
  std::string_view body;
  bool is_signed_in = false;  // with a password or a certificate

  [[nodiscard]] bool reads() const { return method == "GET" || method == "HEAD"; }
  [[nodiscard]] std::string_view path() const;

  // The value of a query parameter, without percent-decoding. It is absent if the query lacks that parameter.
  [[nodiscard]] std::optional<std::string_view> parameter(std::string_view name) const;
};

// Its views must point to constants.
struct HttpResponse {
  unsigned status = 200;
  std::string_view content_type = "text/plain; charset=utf-8";
  std::shared_ptr<const std::string> body;
  bool gzipped = false;
  std::vector<std::pair<std::string_view, std::string_view>> headers;

  // If this is set, the other fields are ignored. The server calls it on another thread and sends its result, so it may
  // be slow, and must own everything that it uses.
  std::function<HttpResponse()> later;
};

// A response in plain text.
HttpResponse plain(unsigned status, std::string_view text);
// Status 405. `allowed` must be a constant, such as "GET, HEAD".
HttpResponse wrong_method(std::string_view allowed);

// Takes the value of an Accept-Encoding header.
bool accepts_gzip(std::string_view header);

// Compresses at the fastest level. The result is empty if memory ran out.
std::string gzip(std::string_view text);

}  // namespace gpusleuth
