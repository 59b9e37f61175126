#include "cli/serve/port.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth {

Result<Port> Port::open(const Options& options, const std::optional<HostPort>& address) {
  const auto access = WebAccess::open(option_text(options, "web-config-file"));
  if (!access) {
    return fail_at(options.at("web-config-file").origin, access.error());
  }
  return (address ? Listener::open(address->host, address->port) : Listener::from_systemd())
      .map([&](Listener listener) { return Port{std::move(listener), *access}; });
}

std::string Port::url() const {
  const std::string plain_url = listener.url();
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

sigset_t block_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2}) {
    sigaddset(&signals, number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

void await_stop(const sigset_t& signals, const std::function<void(int)>& handle) {
  for (int number = 0; sigwait(&signals, &number) == 0 && number != SIGTERM && number != SIGINT;) {
    handle(number);
  }
}

}  // namespace gpusleuth
