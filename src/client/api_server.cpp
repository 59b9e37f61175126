#include "client/api_server.hpp"

#include <cstdlib>

#include "base/files.hpp"

namespace gpusleuth {

std::string api_server_of_pod() {
  const char* host = std::getenv("KUBERNETES_SERVICE_HOST");
  const char* port = std::getenv("KUBERNETES_SERVICE_PORT");
  if (host == nullptr || *host == '\0') {
    return "";
  }
  if (port == nullptr) {
    port = "443";
  }
  if (contains(host, ":")) {
    return fmt::format("https://[{}]:{}", host, port);
  }
  return fmt::format("https://{}:{}", host, port);
}

Result<HttpClient> connect_to_api_server(const std::string& url, const std::string& service_account) {
  if (url.empty()) {
    return fail("KUBERNETES_SERVICE_HOST is not set, so this is not a pod and there is no API server to ask");
  }
  const Folder account(service_account);
  const auto token = account.read("token");
  if (!token) {
    return fail(token.error());
  }
  return parse_url(url).map([&](Url parsed) {
    return HttpClient(
        std::move(parsed),
        {.token = std::string(trim(*token)), .trusted_certificates = account.path("ca.crt"), .timeout = 10s});
  });
}

}  // namespace gpusleuth
