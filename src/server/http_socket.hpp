#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>

#include <functional>
#include <optional>

namespace gpusleuth {

// A TCP socket with or without TLS, as one type, so that Beast's templates are compiled only once. It meets Beast's
// requirements for an asynchronous stream.
class HttpSocket {
 public:
  using Socket = boost::asio::ip::tcp::socket;
  using executor_type = Socket::executor_type;  // NOLINT(readability-identifier-naming): Asio's name
  using Done = std::function<void(boost::system::error_code, size_t)>;

  explicit HttpSocket(Socket socket) : socket_(std::move(socket)) {}

  Socket& socket() { return socket_; }
  [[nodiscard]] const Socket& socket() const { return socket_; }
  executor_type get_executor() { return socket_.get_executor(); }

  // Takes ownership of the session, and starts the handshake.
  void start_tls(SSL* session, std::function<void(boost::system::error_code)> done);

  // Sends TLS's closing notice, and then calls `done`. Without TLS it does nothing, and drops `done`.
  void finish(std::function<void()> done);

  template <class Buffers, class Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    read(first_of<boost::asio::mutable_buffer>(buffers), share(std::forward<Handler>(handler)));
  }

  template <class Buffers, class Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    write({boost::asio::buffer_sequence_begin(buffers), boost::asio::buffer_sequence_end(buffers)},
          share(std::forward<Handler>(handler)));
  }

 private:
  template <class Buffer, class Buffers>
  static Buffer first_of(const Buffers& buffers) {
    const auto first = boost::asio::buffer_sequence_begin(buffers);
    if (first == boost::asio::buffer_sequence_end(buffers)) {
      return Buffer();
    }
    return Buffer(*first);
  }

  // Beast's handlers cannot be copied.
  template <class Handler>
  static Done share(Handler&& handler) {
    return [held = std::make_shared<std::decay_t<Handler>>(std::forward<Handler>(handler))](
               boost::system::error_code error, size_t bytes) { (*held)(error, bytes); };
  }

  void read(boost::asio::mutable_buffer buffer, Done done);
  void write(const std::vector<boost::asio::const_buffer>& buffers, Done done);

  Socket socket_;
  std::optional<boost::asio::ssl::stream<Socket&>> tls_;
};

}  // namespace gpusleuth
