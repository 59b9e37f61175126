#pragma once

#include <memory>

#include "base/clock.hpp"
#include "server/listener.hpp"
#include "server/routes.hpp"
#include "server/web_access.hpp"

namespace gpusleuth {

struct HttpTimeouts {
  Duration read = 10s;   // for a handshake, a request's head, its body, and an idle connection
  Duration write = 30s;  // for sending a response, and for preparing a slow one
};

// Serves on a thread of its own until it is destroyed. No client can hold up another. `routes` must outlive it.
class HttpServer {
 public:
  HttpServer(Listener listener, Routes& routes, HttpTimeouts timeouts, std::shared_ptr<const WebAccess> access);
  ~HttpServer();

 private:
  // Keeps Beast, which is slow to compile, out of every other file.
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace gpusleuth
