#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace gpusleuth {

// A two-way byte stream. Every call fails once the deadline that it was opened with has passed. It is not thread-safe.
class Connection {
 public:
  virtual ~Connection() = default;

  virtual Status send(std::string_view bytes) = 0;

  // Waits for at least one byte, and returns what has arrived. It is empty once the other side has closed.
  virtual Result<std::string> receive() = 0;
};

// The deadline covers the name's look-up too. Each of the host's addresses is tried in turn.
Result<std::unique_ptr<Connection>> connect_tcp(const std::string& host, uint16_t port, TimePoint deadline);

Result<std::unique_ptr<Connection>> connect_unix(const std::string& path, TimePoint deadline);

class TlsContext;

// `trusted` is a PEM file or a hashed folder of CA certificates, or empty for the system's. The first call initialises
// OpenSSL.
Result<std::shared_ptr<TlsContext>> make_tls_context(const std::string& trusted, bool verify_server);

// Does the handshake over `plain`. If the context verifies servers, the certificate must name `host`.
Result<std::unique_ptr<Connection>> start_tls(std::unique_ptr<Connection> plain, const TlsContext& context,
                                              const std::string& host);

}  // namespace gpusleuth
