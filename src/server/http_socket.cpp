#include "server/http_socket.hpp"

namespace gpusleuth {

void HttpSocket::start_tls(SSL* session, std::function<void(boost::system::error_code)> done) {
  tls_.emplace(socket_, session).async_handshake(boost::asio::ssl::stream_base::server, std::move(done));
}

void HttpSocket::finish(std::function<void()> done) {
  if (tls_) {
    tls_->async_shutdown([done = std::move(done)](boost::system::error_code /*error*/) { done(); });
  }
}

void HttpSocket::read(boost::asio::mutable_buffer buffer, Done done) {
  if (tls_) {
    tls_->async_read_some(buffer, std::move(done));
  } else {
    socket_.async_read_some(buffer, std::move(done));
  }
}

void HttpSocket::write(const std::vector<boost::asio::const_buffer>& buffers, Done done) {
  if (tls_) {
    tls_->async_write_some(buffers, std::move(done));
  } else {
    socket_.async_write_some(buffers, std::move(done));
  }
}

}  // namespace gpusleuth
