#pragma once

// What the commands that serve have in common.

#include <csignal>

#include "cli/command.hpp"
#include "formats/settings/option_values.hpp"
#include "server/http_server.hpp"

namespace gpusleuth {

// Where to serve, and under which rules.
struct Port {
  // Without an address, systemd hands the socket over.
  static Result<Port> open(const Options& options, const std::optional<HostPort>& address);

  [[nodiscard]] std::string url() const;

  Listener listener;
  std::shared_ptr<const WebAccess> access;
};

Result<PageAccess> parse_page_access(std::string_view text);

// Before any thread starts, so that all inherit it and only await_stop() sees these.
sigset_t block_signals();

// Hands on the signals that do not stop us.
void await_stop(const sigset_t& signals, const std::function<void(int)>& handle);

}  // namespace gpusleuth
