#pragma once

#include <string>

#include "base/error.hpp"
#include "base/system/fd.hpp"

namespace gpusleuth {

// A listening TCP socket.
struct Listener {
  // An empty host means every interface, over IPv4 and IPv6. Port 0 takes any free port.
  static Result<Listener> open(const std::string& host, uint16_t port);

  // The socket that systemd's socket activation hands over.
  static Result<Listener> from_systemd();

  // The URL at which a browser on this machine reaches the socket, always with http.
  [[nodiscard]] std::string url() const;

  Fd socket;
};

}  // namespace gpusleuth
