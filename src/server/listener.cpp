#include "server/listener.hpp"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <memory>
#include <vector>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

// An IPv6 address needs brackets before a port.
std::string host_and_port(const std::string& host, std::string_view port) {
  if (contains(host, ":")) {
    return fmt::format("[{}]:{}", host, port);
  }
  return fmt::format("{}:{}", host, port);
}

Result<Listener> listen_on(const addrinfo& address, std::string_view name) {
  Fd socket(::socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  const int off = 0;
  setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (address.ai_family == AF_INET6) {
    setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  }
  if (!socket || bind(socket.get(), address.ai_addr, address.ai_addrlen) != 0 || listen(socket.get(), SOMAXCONN) != 0) {
    return fail_system(fmt::format("cannot listen on {}", name), errno);
  }
  return Listener{std::move(socket)};
}

}  // namespace

Result<Listener> Listener::open(const std::string& host, uint16_t port) {
  const std::string name = host_and_port(host, std::to_string(port));
  const char* node = host.empty() ? nullptr : host.c_str();
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int code = getaddrinfo(node, std::to_string(port).c_str(), &hints, &first)) {
    return fail("cannot listen on {}: {}", name, gai_strerror(code));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  std::vector<const addrinfo*> addresses;
  for (const addrinfo* address = first; address != nullptr; address = address->ai_next) {
    addresses.push_back(address);
  }
  // IPv6's wildcard takes IPv4 too. For a name, IPv4 is what most clients try.
  const int preferred = host.empty() ? AF_INET6 : AF_INET;
  std::ranges::stable_partition(addresses, [&](const addrinfo* address) { return address->ai_family == preferred; });

  Result<Listener> listener = fail("cannot listen on {}: it has no address", name);
  for (const addrinfo* address : addresses) {
    listener = listen_on(*address, name);
    if (listener) {
      break;
    }
    if (listener.error().code == EADDRINUSE) {
      return fail("{}; if another exporter is running, stop it or choose a port with --address",
                  listener.error().message);
    }
  }
  return listener;
}

Result<Listener> Listener::from_systemd() {
  constexpr int kFirstPassed = 3;
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    if (value == nullptr) {
      return 0;
    }
    return parse_number<int>(value).value_or(0);
  };
  int listening = 0;
  socklen_t size = sizeof listening;
  if (variable("LISTEN_PID") != getpid() || variable("LISTEN_FDS") < 1 ||
      getsockopt(kFirstPassed, SOL_SOCKET, SO_ACCEPTCONN, &listening, &size) != 0 || listening == 0) {
    return fail("--web-systemd-socket: systemd passed no listening socket; start the agent from a .socket unit");
  }
  fcntl(kFirstPassed, F_SETFD, FD_CLOEXEC);
  return Listener{Fd(kFirstPassed)};
}

std::string Listener::url() const {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXHOST> host_text{};
  std::array<char, NI_MAXSERV> port{};
  getsockname(socket.get(), address, &size);
  getnameinfo(address, size, host_text.data(), host_text.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  std::string host = from_c_array(host_text);
  if (host == "::" || host == "0.0.0.0") {
    host = "localhost";
  }
  return "http://" + host_and_port(host, from_c_array(port));
}

}  // namespace gpusleuth
