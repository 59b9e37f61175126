#include "server/http_server.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>

#include <deque>
#include <list>
#include <thread>

#include "base/log.hpp"
#include "base/system/background_thread.hpp"
#include "server/http_socket.hpp"

namespace gpusleuth {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr size_t kMostConnections = 256;
constexpr uint32_t kLargestHeader = 16 * 1024;
constexpr size_t kMostWorking = 16;
// A route that allows a larger body than this takes uploads. Only a few are in memory at a time, with their answers.
constexpr size_t kLargestSmallBody = 64 * size_t{1024};
constexpr size_t kMostUploads = 2;
constexpr size_t kMostWaitingUploads = 64;

class Connection;

// Lets a worker thread hand a result back to the server's thread. A worker may outlive the server, and its result is
// then dropped.
struct ServerMailbox {
  std::mutex mutex;
  asio::io_context* io = nullptr;

  void post(std::function<void()> work) {
    if (const std::lock_guard lock(mutex); io != nullptr) {
      asio::post(*io, std::move(work));
    }
  }
};

// What all connections share. Only the server's thread uses it.
struct ServerState {
  Routes& routes;
  HttpTimeouts timeouts;
  std::shared_ptr<const WebAccess> access;
  std::list<Connection*> connections;  // the one served longest ago first
  std::shared_ptr<ServerMailbox> mailbox = std::make_shared<ServerMailbox>();
  size_t working = 0;   // slow responses that are being prepared
  size_t checking = 0;  // password checks; counted apart so that guessing cannot shut out those who have signed in
  size_t uploads = 0;
  std::deque<std::weak_ptr<Connection>> waiting_uploads;  // their bodies are still in the kernel, or not yet sent

  // Gives the slot of a finished upload to the next one that waits.
  void end_upload();
};

bool is_loopback(const tcp::socket& socket) {
  error_code error;
  const asio::ip::address peer = socket.remote_endpoint(error).address();
  if (error) {
    return false;
  }
  if (peer.is_v6() && peer.to_v6().is_v4_mapped()) {
    return asio::ip::make_address_v4(asio::ip::v4_mapped, peer.to_v6()).is_loopback();
  }
  return peer.is_loopback();
}

HttpResponse guarded(const std::function<HttpResponse()>& work) {
  try {
    return work();
  } catch (const std::exception& error) {
    return plain(500, std::string(error.what()) + "\n");
  }
}

HttpResponse unauthorised() {
  HttpResponse response = plain(401, "Unauthorized\n");
  response.headers = {{"WWW-Authenticate", R"(Basic realm="gpusleuth", charset="UTF-8")"}};
  return response;
}

// One client's connection. Each request goes through read(), admit(), read_body(), answer() and send(). The pending
// asynchronous operation owns the connection, which therefore ends when nothing is pending.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, ServerState& state)
      : rules_(state.access->rules()),
        stream_(std::move(socket)),
        timer_(stream_.get_executor()),
        state_(state),
        place_(state.connections.insert(state.connections.end(), this)) {
    error_code ignored;
    ignored = stream_.socket().set_option(tcp::no_delay(true), ignored);
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() {  // NOLINT(bugprone-exception-escape): posting fails only without memory
    state_.connections.erase(place_);
    end_upload();
  }

  void start() {
    if (rules_->tls() == nullptr) {
      read();
    } else if (SSL* session = rules_->tls()->new_session()) {
      close_after(state_.timeouts.read);
      stream_.start_tls(session, [self = shared_from_this(), session](error_code error) {
        if (error) {
          log::debug("a TLS handshake fails: {}", error.message());
          return;
        }
        self->is_certified_ = self->rules_->tls()->knows_client(session);
        self->read();
      });
    }
  }

  // The pending read or write then fails, and takes the last reference with it.
  void close() {
    error_code ignored;
    ignored = stream_.socket().close(ignored);
    mark_as_recent();
  }

  [[nodiscard]] bool is_open() const { return stream_.socket().is_open(); }

  // Once it has a place among the uploads.
  void begin_upload() {
    is_uploading_ = true;
    read_admitted_body();
  }

 private:
  using Then = std::function<void(Connection&, const HttpResponse&)>;

  void mark_as_recent() { state_.connections.splice(state_.connections.end(), state_.connections, place_); }

  void close_after(Duration timeout) {
    timer_.expires_after(timeout);
    timer_.async_wait([weak = weak_from_this()](error_code cancelled) {
      if (const auto self = weak.lock(); self && !cancelled) {
        self->close();
      }
    });
  }

  void read() {
    parser_ = std::make_unique<http::request_parser<http::string_body>>();
    parser_->header_limit(kLargestHeader);
    parser_->body_limit(UINT64_MAX);
    close_after(state_.timeouts.read);
    http::async_read_header(stream_, buffer_, *parser_,
                            [self = shared_from_this()](error_code error, size_t /*bytes*/) {
                              if (error) {
                                self->answer(error);
                              } else {
                                self->admit();
                              }
                            });
  }

  // Applies the rate limit and checks the password.
  void admit() {
    const std::shared_ptr<const WebRules> rules = state_.access->rules();
    // Its handshake was judged by rules that no longer hold. Clients try a request again when a kept connection ends.
    if (rules != rules_ && rules_->tls() != nullptr && was_served_) {
      return;
    }
    const std::string authorization(parser_->get()[http::field::authorization]);
    has_users_ = !rules->config().users.empty();
    if (!rules->allows_request(Clock::now())) {
      send(plain(429, "Too many requests; the web configuration sets a rate limit.\n"));
    } else if (!has_users_ || rules->is_remembered(authorization)) {
      read_body();
    } else if (authorization.empty()) {
      send(unauthorised());
    } else {
      check_password(rules, authorization);
    }
  }

  // Hashing a password is slow on purpose, so it happens on another thread. A response without a body means success.
  void check_password(const std::shared_ptr<const WebRules>& rules, const std::string& authorization) {
    const auto check = [rules, authorization] {
      if (rules->check_password(authorization)) {
        return HttpResponse();
      }
      return unauthorised();
    };
    run_on_worker(state_.checking, check, [](Connection& self, const HttpResponse& refusal) {
      if (refusal.body) {
        self.send(refusal);
      } else {
        self.read_body();
      }
    });
  }

  [[nodiscard]] HttpRequest request() const {
    const auto& message = parser_->get();
    const bool forwarded = std::ranges::any_of(std::array{"Forwarded", "X-Forwarded-For", "X-Real-IP"},
                                               [&](const char* name) { return message.count(name) > 0; });
    return {message.method_string(),
            message.target(),
            message[http::field::accept_encoding],
            message[http::field::host],
            is_loopback(stream_.socket()) && !forwarded,
            message["Sec-Fetch-Site"],
            message.body(),
            has_users_ || is_certified_};
  }

  void read_body() {
    if (parser_->is_done()) {
      answer({});
      return;
    }
    largest_body_ = state_.routes.largest_body(request());
    if (parser_->content_length().value_or(0) > largest_body_) {
      answer(http::error::body_limit);
      return;
    }
    if (largest_body_ <= kLargestSmallBody) {
      read_admitted_body();
    } else if (state_.uploads < kMostUploads) {
      ++state_.uploads;
      begin_upload();
    } else if (state_.waiting_uploads.size() < kMostWaitingUploads) {
      state_.waiting_uploads.push_back(weak_from_this());
      stay_open();
    } else {
      send(plain(503, "Too many uploads are waiting; try again.\n"));
    }
  }

  // This goes through the mailbox because the server may be stopping.
  void end_upload() {
    if (std::exchange(is_uploading_, false)) {
      state_.mailbox->post([&state = state_] { state.end_upload(); });
    }
  }

  // While nothing is read or written, only the timer holds the connection.
  void stay_open() {
    timer_.expires_after(state_.timeouts.write);
    timer_.async_wait([self = shared_from_this()](error_code cancelled) {
      if (!cancelled) {
        self->close();
      }
    });
  }

  void read_admitted_body() {
    parser_->body_limit(largest_body_);
    close_after(state_.timeouts.read);
    http::async_read(stream_, buffer_, *parser_,
                     [self = shared_from_this()](error_code error, size_t /*bytes*/) { self->answer(error); });
  }

  void answer(error_code error) {
    const bool malformed = error.category() == make_error_code(http::error::bad_target).category() &&
                           error != http::error::end_of_stream && error != http::error::partial_message;
    if (error == http::error::body_limit) {
      send(plain(413, fmt::format("The body may have {} bytes at most.\n", largest_body_)));
    } else if (malformed) {
      send(plain(400, "Bad request: " + error.message() + "\n"));
    } else if (!error) {
      const HttpResponse reply = state_.routes.answer(request());
      std::string().swap(parser_->get().body());
      if (reply.later) {
        run_on_worker(state_.working, reply.later, &Connection::send);
      } else {
        send(reply);
      }
    }
  }

  // Runs `work` on another thread, and then `then` on the server's, so that a slow disk, a long upload or a password
  // cannot delay a scrape. `count` is the number of such tasks of this kind.
  void run_on_worker(size_t& count, std::function<HttpResponse()> work, Then then) {
    // An upload keeps its place while it is worked on, even if its connection ends.
    const auto aside = [work = std::move(work), then = std::move(then), mailbox = state_.mailbox, &count,
                        &state = state_, is_upload = is_uploading_, weak = weak_from_this()] {
      mailbox->post([reply = guarded(work), then, &count, &state, is_upload, weak] {
        --count;
        if (const auto self = weak.lock(); self && self->is_open()) {
          self->is_uploading_ = is_upload;
          then(*self, reply);
        } else if (is_upload) {
          state.end_upload();
        }
      });
    };
    if (count >= kMostWorking || !start_background_thread(aside)) {
      send(plain(503, "Too many requests are being worked on; try again.\n"));
      return;
    }
    ++count;
    is_uploading_ = false;
    stay_open();
  }

  void describe(const HttpResponse& reply) {
    response_.result(reply.status);
    response_.set(http::field::content_type, reply.content_type);
    response_.set(http::field::vary, "Accept-Encoding");
    response_.set("X-Content-Type-Options", "nosniff");
    if (reply.gzipped) {
      response_.set(http::field::content_encoding, "gzip");
    }
    for (const auto& [name, value] : reply.headers) {
      response_.set(name, value);
    }
    for (const auto rules = state_.access->rules(); const auto& [name, value] : rules->config().headers) {
      response_.set(name, value);
    }
    response_.content_length(reply.body->size());
  }

  void send(const HttpResponse& reply) {
    const auto& message = parser_->get();
    // After a request that was not read to its end, the next cannot be found.
    const bool is_whole = parser_->is_done();
    response_ = {};
    response_.version(is_whole ? message.version() : 11);
    response_.keep_alive(is_whole && message.keep_alive());
    describe(reply);
    if (!is_whole || message.method() != http::verb::head) {
      response_.body() = {reply.body->data(), reply.body->size()};
    }
    was_served_ = true;
    mark_as_recent();
    close_after(state_.timeouts.write);
    http::async_write(stream_, response_,
                      [self = shared_from_this(), body = reply.body](error_code failed, size_t /*bytes*/) {
                        self->end_upload();
                        if (!failed && self->response_.keep_alive()) {
                          self->read();
                        } else if (!failed) {
                          self->close_after(1s);
                          self->stream_.finish([self] {});
                        }
                      });
  }

  std::shared_ptr<const WebRules> rules_;  // of the handshake
  HttpSocket stream_;
  asio::steady_timer timer_;
  ServerState& state_;
  std::list<Connection*>::iterator place_;
  boost::beast::flat_buffer buffer_{size_t{2} * kLargestHeader};
  std::unique_ptr<http::request_parser<http::string_body>> parser_;
  size_t largest_body_ = 0;
  bool has_users_ = false;
  bool is_certified_ = false;
  bool was_served_ = false;
  bool is_uploading_ = false;
  http::response<http::span_body<const char>> response_;
};

void ServerState::end_upload() {
  for (; !waiting_uploads.empty(); waiting_uploads.pop_front()) {
    if (const auto next = waiting_uploads.front().lock(); next && next->is_open()) {
      waiting_uploads.pop_front();
      next->begin_upload();
      return;
    }
  }
  --uploads;
}

}  // namespace

class HttpServer::Impl {
 public:
  Impl(Listener listener, Routes& routes, HttpTimeouts timeouts, std::shared_ptr<const WebAccess> access)
      : state_{routes, timeouts, std::move(access)} {
    // The protocol only sizes the peer's address, and IPv6's has room for both.
    acceptor_.assign(tcp::v6(), listener.socket.release());
    state_.mailbox->io = &io_;
    accept();
    thread_ = std::thread([this] { io_.run(); });
  }

  ~Impl() {
    {
      const std::lock_guard lock(state_.mailbox->mutex);
      state_.mailbox->io = nullptr;
    }
    io_.stop();
    thread_.join();
  }

 private:
  void accept() {
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      // Refusing newcomers instead would let idle connections shut Prometheus out.
      if (!state_.connections.empty() &&
          (error == asio::error::no_descriptors || state_.connections.size() >= kMostConnections)) {
        state_.connections.front()->close();
      }
      if (error) {
        retry_.expires_after(20ms);
        retry_.async_wait([this](error_code /*cancelled*/) { accept(); });
        return;
      }
      std::make_shared<Connection>(std::move(socket), state_)->start();
      accept();
    });
  }

  ServerState state_;  // before io_, whose pending handlers own the connections
  asio::io_context io_{1};
  tcp::acceptor acceptor_{io_};
  asio::steady_timer retry_{io_};
  std::thread thread_;
};

HttpServer::HttpServer(Listener listener, Routes& routes, HttpTimeouts timeouts,
                       std::shared_ptr<const WebAccess> access)
    : impl_(std::make_unique<Impl>(std::move(listener), routes, timeouts, std::move(access))) {}

HttpServer::~HttpServer() = default;

}  // namespace gpusleuth
