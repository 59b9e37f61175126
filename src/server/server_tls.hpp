#pragma once

#include <memory>

#include "formats/settings/web_config.hpp"

struct ssl_ctx_st;
struct ssl_st;

namespace gpusleuth {

// The OpenSSL context for one version of the web configuration and its certificates. It must outlive its connections.
class ServerTls {
 public:
  // The text of each PEM file must already be in `config`. It fails if a certificate, the key or a cipher is unusable.
  static Result<std::shared_ptr<const ServerTls>> make(const WebConfig::Tls& config);

  // Returns a session that the caller owns, or null if memory ran out.
  [[nodiscard]] ssl_st* new_session() const;

  // After the handshake: whether the client has shown a certificate that our CA signed.
  [[nodiscard]] bool knows_client(const ssl_st* session) const;

 private:
  WebConfig::Tls config_;
  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace gpusleuth
