#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "agent/node/live_state.hpp"
#include "agent/settings.hpp"
#include "outputs/metrics/scrape.hpp"

namespace gpusleuth {

// The live agent. On a thread of its own it reads the node, judges it, and publishes a scrape once every collect
// interval. It also publishes at once when a GPU or a source changes its state or an Xid occurs, so a long interval
// delays no bad news. All methods may be called from any thread.
class Agent {
 public:
  // Receives the text of /metrics. It is called on the agent's thread.
  using Publish = std::function<void(std::string scrape)>;

  // Returns once the first scrape is published, which waits for a slow driver only briefly. `live_state` must outlive
  // the agent.
  Agent(SamplingSettings sampling, ScrapeSettings scrape, LiveState& live_state, Publish publish);
  ~Agent();

  // Closes the GPUs so that they can be reset, or opens them again. It does not wait for that to happen.
  void set_released(bool released);

  // Replaces the fields that a scrape shows, and the watch groups.
  void reload(std::vector<Counter> counters, std::vector<WatchGroup> groups);

  // Makes the scrape report that the last reload failed. The earlier settings stay in use.
  void note_failed_reload();

 private:
  // What other threads have asked the agent's thread to do.
  struct Requests {
    bool wants_scrape = false;  // set by every request, and by a source whose state has changed
    bool stop = false;
    bool released = false;
    bool reload_succeeded = true;
    std::optional<std::vector<Counter>> counters;
    std::optional<std::vector<WatchGroup>> groups;
  };
  class Loop;

  // Applies `change` to the requests, and wakes the agent's thread.
  template <class Change>
  void request(Change change);

  // Sleeps until that time or the next request, and returns what has been asked for.
  Requests sleep_until(TimePoint time);

  void run(const SamplingSettings& sampling, ScrapeSettings scrape, LiveState& live_state, const Publish& publish);

  std::mutex mutex_;
  std::condition_variable changed_;
  Requests requests_;
  bool published_ = false;
  std::thread thread_;
};

// The settings of the LiveState for this machine. It keeps a history where `sampling` allows one.
LiveState::Settings live_state_settings(const SamplingSettings& sampling);

// Makes one scrape, for `serve --once`. It takes two readings, so that the scrape has rates. It fails if the settings
// select a GPU that the machine lacks.
Result<std::string> scrape_once(const SamplingSettings& sampling, const ScrapeSettings& scrape);

}  // namespace gpusleuth
