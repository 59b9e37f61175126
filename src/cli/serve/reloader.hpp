#pragma once

#include <memory>

#include "agent/agent.hpp"
#include "cli/serve/serve_settings.hpp"

namespace gpusleuth {

// Gives the agent new counters and watch groups when their files change, or on request. If the new files are invalid,
// the old settings stay in force. It works on a thread that nobody waits for, since the files may lie on a dead NFS
// server.
class Reloader {
 public:
  // `given` are the flags and variables, without the configuration file. `agent` must outlive the reloader.
  Reloader(Options given, const ServeSettings& running, Agent& agent);
  Reloader(const Reloader&) = delete;
  Reloader& operator=(const Reloader&) = delete;
  ~Reloader();

  // Asks for a reload, and returns at once.
  void request();

 private:
  class Watcher;
  std::shared_ptr<Watcher> watcher_;
};

}  // namespace gpusleuth
