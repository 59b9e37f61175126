#pragma once

// What `serve` and `fleet --serve` share.

#include <csignal>

#include "cli/command.hpp"
#include "formats/settings/option_values.hpp"
#include "server/http_server.hpp"

namespace gpusleuth {

// A listening socket, with the TLS settings and users that protect it.
struct ServerEndpoint {
  // Listens on `address`, or on the socket that systemd passes if there is none. It also loads --web-config-file.
  static Result<ServerEndpoint> open(const Options& options, const std::optional<HostPort>& address);

  // The address to show to the user, with http or https as configured.
  [[nodiscard]] std::string url() const;

  Listener listener;
  std::shared_ptr<const WebAccess> access;
};

Result<PageAccess> parse_page_access(std::string_view text);

}  // namespace gpusleuth
