#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "base/system/background_thread.hpp"
#include "base/system/fd.hpp"
#include "client/connection.hpp"

namespace gpusleuth {
namespace {

using Addresses = std::shared_ptr<const addrinfo>;

Result<Addresses> look_up(const std::string& host, uint16_t port, int flags) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found); code != 0) {
    return fail("cannot look up {}: {}", host, gai_strerror(code));
  }
  return Addresses(found, freeaddrinfo);
}

// getaddrinfo takes no deadline, so a name is looked up on a thread that can be left behind.
Result<Addresses> resolve(const std::string& host, uint16_t port, TimePoint deadline) {
  if (auto numeric = look_up(host, port, AI_NUMERICHOST)) {
    return numeric;
  }
  struct Answer {
    std::mutex mutex;
    std::condition_variable given;
    std::optional<Result<Addresses>> addresses;
  };
  const auto answer = std::make_shared<Answer>();
  const Status started = start_background_thread([answer, host, port] {
    auto addresses = look_up(host, port, 0);
    const std::scoped_lock lock(answer->mutex);
    answer->addresses = std::move(addresses);
    answer->given.notify_one();
  });
  if (!started) {
    return fail(started.error());
  }
  std::unique_lock lock(answer->mutex);
  answer->given.wait_until(lock, deadline, [&] { return answer->addresses.has_value(); });
  return answer->addresses.value_or(fail("cannot look up {}: no answer in time", host));
}

// Waits until the socket is ready. Returns 0, or an errno such as ETIMEDOUT.
int await(const Fd& socket, short events, TimePoint deadline) {
  for (Duration left{}; (left = deadline - Clock::now()) > 0s;) {
    pollfd watched{.fd = socket.get(), .events = events};
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(std::min<Duration>(left, 1h));
    const int ready = poll(&watched, 1, static_cast<int>(wait.count()));
    if (ready > 0) {
      return 0;
    }
    if (ready < 0 && errno != EINTR) {
      return errno;
    }
  }
  return ETIMEDOUT;
}

Result<Fd> connect_to(const addrinfo& address, TimePoint deadline) {
  Fd socket(::socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket || (connect(socket.get(), address.ai_addr, address.ai_addrlen) != 0 && errno != EINPROGRESS)) {
    return fail_system("cannot connect", errno);
  }
  int code = await(socket, POLLOUT, deadline);
  if (socklen_t size = sizeof code; code == 0) {
    getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &code, &size);
  }
  if (code != 0) {
    return fail_system("cannot connect", code);
  }
  const int on = 1;
  setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return socket;
}

class TcpConnection : public Connection {
 public:
  TcpConnection(Fd socket, TimePoint deadline) : socket_(std::move(socket)), deadline_(deadline) {}

  Status send(std::string_view bytes) override {
    while (!bytes.empty()) {
      if (const int code = await(socket_, POLLOUT, deadline_); code != 0) {
        return fail_system("cannot send", code);
      }
      const ssize_t count = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
      if (count >= 0) {
        bytes.remove_prefix(static_cast<size_t>(count));
      } else if (errno != EAGAIN) {
        return fail_system("cannot send", errno);
      }
    }
    return {};
  }

  Result<std::string> receive() override {
    std::string bytes(size_t{32} << 10U, '\0');
    while (true) {
      if (const int code = await(socket_, POLLIN, deadline_); code != 0) {
        return fail_system("no whole reply", code);
      }
      const ssize_t count = recv(socket_.get(), bytes.data(), bytes.size(), 0);
      if (count >= 0) {
        bytes.resize(static_cast<size_t>(count));
        return bytes;
      }
      if (errno != EAGAIN) {
        return fail_system("no whole reply", errno);
      }
    }
  }

 private:
  Fd socket_;
  TimePoint deadline_;
};

}  // namespace

Result<std::unique_ptr<Connection>> connect_unix(const std::string& path, TimePoint deadline) {
  sockaddr_un place{.sun_family = AF_UNIX};
  if (path.size() >= sizeof place.sun_path) {
    return fail("the path is too long for a socket");
  }
  path.copy(static_cast<char*>(place.sun_path), path.size());
  const addrinfo address{
      .ai_family = AF_UNIX, .ai_addrlen = sizeof place, .ai_addr = reinterpret_cast<sockaddr*>(&place)};
  return connect_to(address, deadline).map([&](Fd socket) -> std::unique_ptr<Connection> {
    return std::make_unique<TcpConnection>(std::move(socket), deadline);
  });
}

Result<std::unique_ptr<Connection>> connect_tcp(const std::string& host, uint16_t port, TimePoint deadline) {
  const auto addresses = resolve(host, port, deadline);
  if (!addresses) {
    return fail(addresses.error());
  }
  for (const addrinfo* address = addresses->get();; address = address->ai_next) {
    // An address that drops packets must leave time for the next.
    const bool last = address->ai_next == nullptr;
    TimePoint own_deadline = deadline;
    if (!last) {
      own_deadline -= (deadline - Clock::now()) * 3 / 4;
    }
    auto socket = connect_to(*address, own_deadline);
    if (socket) {
      return std::make_unique<TcpConnection>(std::move(*socket), deadline);
    }
    if (last) {
      return fail(socket.error());
    }
  }
}

}  // namespace gpusleuth
