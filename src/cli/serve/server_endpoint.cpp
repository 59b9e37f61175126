#include "cli/serve/server_endpoint.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth {

Result<ServerEndpoint> ServerEndpoint::open(const Options& options, const std::optional<HostPort>& address) {
  const auto access = WebAccess::open(option_text(options, "web-config-file"));
  if (!access) {
    return fail_at(options.at("web-config-file").origin, access.error());
  }
  Result<Listener> listener;
  if (address) {
    listener = Listener::open(address->host, address->port);
  } else {
    listener = Listener::from_systemd();
  }
  if (!listener) {
    return fail(listener.error());
  }
  return ServerEndpoint{std::move(*listener), *access};
}

std::string ServerEndpoint::url() const {
  std::string plain_url = listener.url();
  if (access->rules()->tls() != nullptr) {
    return fmt::format("https://{}", cut(plain_url, "://").second);
  }
  return plain_url;
}

Result<PageAccess> parse_page_access(std::string_view text) {
  constexpr std::array<std::string_view, 4> kNames{"off", "loopback", "trusted", "all"};
  const auto* name = std::ranges::find(kNames, text);
  if (name != kNames.end()) {
    return Result<PageAccess>(static_cast<PageAccess>(name - kNames.begin()));
  }
  return fail("'{}' is not trusted, loopback, all or off", text);
}

}  // namespace gpusleuth
