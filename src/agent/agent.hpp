#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "agent/node/node_board.hpp"
#include "agent/settings.hpp"
#include "outputs/metrics/scrape.hpp"

namespace gpusleuth {

// Samples on a thread of its own, and hands over a scrape every interval. It does so at once when a GPU or a
// source changes its state or an Xid occurs, so a long interval delays no bad news.
class Agent {
 public:
  using Publish = std::function<void(std::string scrape)>;

  // Returns once the first scrape is published, which waits for a slow driver only briefly.
  Agent(SamplingSettings sampling, ScrapeSettings scrape, NodeBoard& board, Publish publish);
  ~Agent();

  void set_released(bool released);
  void reload(std::vector<Counter> counters, std::vector<WatchGroup> groups);
  void note_failed_reload();

 private:
  // What other threads ask for.
  struct Orders {
    bool pending = false;
    bool stop = false;
    bool released = false;
    bool reload_succeeded = true;
    std::optional<std::vector<Counter>> counters;
    std::optional<std::vector<WatchGroup>> groups;
  };

  template <class Change>
  void order(Change change);
  Orders await_orders(TimePoint until);
  void run(const SamplingSettings& sampling, ScrapeSettings scrape, NodeBoard& board, const Publish& publish);

  std::mutex mutex_;
  std::condition_variable changed_;
  Orders orders_;
  bool published_ = false;
  std::thread thread_;
};

// For this machine. It keeps a history where the settings allow one.
NodeBoard::Settings live_board(const SamplingSettings& sampling);

// One scrape, for `serve --once`. It takes two readings, so that rates are in it.
Result<std::string> scrape_once(const SamplingSettings& sampling, const ScrapeSettings& scrape);

}  // namespace gpusleuth
