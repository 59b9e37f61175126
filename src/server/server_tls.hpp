#pragma once

#include <memory>

#include "formats/settings/web_config.hpp"

struct ssl_ctx_st;
struct ssl_st;

namespace gpusleuth {

// What one version of the configuration and its certificates make. It must outlive its connections.
class ServerTls {
 public:
  // Each PEM's text has been read.
  static Result<std::shared_ptr<const ServerTls>> make(const WebConfig::Tls& config);

  // The caller owns it. Null if there is no memory.
  [[nodiscard]] ssl_st* new_session() const;

  // After the handshake: whether the client has shown a certificate that our CA signed.
  [[nodiscard]] bool knows_client(const ssl_st* session) const;

 private:
  WebConfig::Tls config_;
  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace gpusleuth
