#pragma once

#include <memory>

#include "agent/agent.hpp"
#include "cli/serve/serve_settings.hpp"

namespace gpusleuth {

// Gives the agent new counters when their file or the configuration file changes, or on request. Bad ones leave
// the old in force. It has its own thread, which is never waited for: the files may lie on a dead NFS server.
class Reloader {
 public:
  Reloader(Options given, const ServeSettings& running, Agent& agent);
  Reloader(const Reloader&) = delete;
  Reloader& operator=(const Reloader&) = delete;
  ~Reloader();

  void request();

 private:
  class Watcher;
  std::shared_ptr<Watcher> watcher_;
};

}  // namespace gpusleuth
