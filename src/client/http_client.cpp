#include "client/http_client.hpp"

#include <fmt/core.h>
#include <boost/beast/core/detail/base64.hpp>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/error.hpp>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/text.hpp"
#include "base/version.hpp"
#include "client/connection.hpp"

namespace gpusleuth {
namespace {

namespace beast = boost::beast;
namespace http = beast::http;

constexpr uint32_t kLargestHeader = 64 << 10;

// Beast's own response_parser brings its messages and fields along, which take long to compile.
class ReplyParser : public http::basic_parser<false> {
 public:
  explicit ReplyParser(size_t largest_body) {
    header_limit(kLargestHeader);
    body_limit(largest_body);
  }

  HttpReply reply;

 private:
  using Text = beast::string_view;
  using Code = beast::error_code;

  void on_response_impl(int status, Text, int, Code&) override { reply.status = status; }
  size_t on_body_impl(Text part, Code&) override {
    reply.body.append(part.data(), part.size());
    return part.size();
  }
  size_t on_chunk_body_impl(uint64_t, Text part, Code& code) override { return on_body_impl(part, code); }

  void on_request_impl(http::verb, Text, Text, int, Code&) override {}
  void on_field_impl(http::field, Text, Text, Code&) override {}
  void on_header_impl(Code&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, Code&) override {}
  void on_chunk_header_impl(uint64_t, Text, Code&) override {}
  void on_finish_impl(Code&) override {}
};

// `unread` holds what has arrived and is not parsed yet.
Result<HttpReply> read_reply(Connection& connection, std::string& unread, size_t largest) {
  ReplyParser parser(largest);
  size_t parsed = 0;
  while (!parser.is_done()) {
    beast::error_code code = http::error::need_more;
    if (parsed < unread.size()) {
      code = {};
      parsed += parser.put(boost::asio::const_buffer(&unread[parsed], unread.size() - parsed), code);
    }
    if (code == http::error::need_more) {
      unread.erase(0, std::exchange(parsed, 0));
      // The parser sets no limit to a chunk's own header.
      if (unread.size() > kLargestHeader) {
        return fail("the reply's header is larger than {} KiB", kLargestHeader / 1024);
      }
      const auto more = connection.receive();
      if (!more) {
        return fail(more.error());
      }
      if (more->empty() && !parser.got_some()) {
        return fail("the server closed the connection without a reply");
      }
      code = {};
      unread += *more;
      if (more->empty()) {
        parser.put_eof(code);
      }
    }
    if (code == http::error::body_limit) {
      return fail(Error{fmt::format("the reply is larger than the limit of {} KiB", largest / 1024), EFBIG});
    }
    if (code) {
      return fail("the reply is not valid HTTP: {}", code.message());
    }
  }
  unread.erase(0, parsed);
  return std::move(parser.reply);
}

std::string basic_authorization(std::string_view user, std::string_view password) {
  const std::string pair = fmt::format("{}:{}", user, password);
  std::string encoded(beast::detail::base64::encoded_size(pair.size()), '\0');
  beast::detail::base64::encode(encoded.data(), pair.data(), pair.size());
  return "Basic " + encoded;
}

Result<std::unique_ptr<Connection>> connect_plain(const Url& url, const std::string& unix_socket, TimePoint deadline) {
  if (!unix_socket.empty()) {
    return connect_unix(unix_socket, deadline);
  }
  return connect_tcp(url.host, url.port, deadline);
}

std::string ending_with(std::string_view content_type, std::string_view body) {
  return fmt::format("Content-Type: {}\r\nContent-Length: {}\r\n\r\n{}", content_type, body.size(), body);
}

}  // namespace

HttpClient::HttpClient(Url url, HttpSettings settings) : url_(std::move(url)), settings_(std::move(settings)) {
  if (!settings_.user.empty() && !settings_.password.empty()) {
    authorization_ = basic_authorization(settings_.user, settings_.password);
  } else if (const std::string_view token = trim(settings_.token); !token.empty()) {
    authorization_ = fmt::format("Bearer {}", token);
  } else if (!url_.user.empty() || !url_.password.empty()) {
    authorization_ = basic_authorization(url_.user, url_.password);
  }
}

Result<HttpReply> HttpClient::get(std::string_view target) { return exchange("GET", target, "\r\n"); }

Result<HttpReply> HttpClient::post(std::string_view target, std::string_view content_type, std::string_view body) {
  return exchange("POST", target, ending_with(content_type, body));
}

Result<HttpReply> HttpClient::patch(std::string_view target, std::string_view content_type, std::string_view body) {
  return exchange("PATCH", target, ending_with(content_type, body));
}

std::string HttpClient::without_credentials(std::string text) const {
  constexpr std::string_view kMask = "***";
  for (const std::string_view secret :
       {cut(authorization_, " ").second, std::string_view(settings_.password), std::string_view(url_.password)}) {
    for (size_t at = 0; !secret.empty() && (at = text.find(secret, at)) != std::string::npos; at += kMask.size()) {
      text.replace(at, secret.size(), kMask);
    }
  }
  return text;
}

Result<std::unique_ptr<Connection>> HttpClient::connect() {
  if (url_.secure && !tls_) {
    auto made = make_tls_context(settings_.trusted_certificates, settings_.verify_server);
    if (!made) {
      return fail(made.error());
    }
    tls_ = std::move(*made);
  }
  const TimePoint deadline = Clock::now() + settings_.timeout;
  auto connection = connect_plain(url_, settings_.unix_socket, deadline);
  if (!connection || !tls_) {
    return connection;
  }
  const std::string& name = settings_.server_name.empty() ? url_.host : settings_.server_name;
  return start_tls(std::move(*connection), *tls_, name);
}

// `ending` is the last of the header's fields, the empty line and the body.
Result<HttpReply> HttpClient::exchange(std::string_view method, std::string_view target, std::string_view ending) {
  if (std::ranges::any_of(authorization_ + join(settings_.headers, ""), [](unsigned char c) { return c < ' '; })) {
    return fail("the token or a header holds a line break or another control character");
  }
  const auto connection = connect();
  if (!connection) {
    return fail(connection.error());
  }
  std::string request = fmt::format("{} {}{} HTTP/1.1\r\nHost: {}\r\nUser-Agent: gpusleuth/{}\r\nConnection: close\r\n",
                                    method, url_.prefix, target, url_.authority(), version());
  if (!authorization_.empty()) {
    request += fmt::format("Authorization: {}\r\n", authorization_);
  }
  for (const std::string& header : settings_.headers) {
    request += header + "\r\n";
  }
  request += ending;
  // A server that refuses a request may reply and hang up before it has read all of it.
  const Status sent = (*connection)->send(request);
  std::string unread;
  auto reply = read_reply(**connection, unread, settings_.largest_reply);
  while (reply && reply->status / 100 == 1) {
    reply = read_reply(**connection, unread, settings_.largest_reply);
  }
  if (reply || sent) {
    return reply;
  }
  return fail(sent.error());
}

}  // namespace gpusleuth
