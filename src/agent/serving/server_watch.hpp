#pragma once

#include "agent/settings.hpp"
#include "agent/workloads/background_task.hpp"
#include "analysis/serving/server_track.hpp"
#include "client/url.hpp"
#include "sources/serving/server_finder.hpp"

namespace gpusleuth {

// Parses an address of --server: a URL, HOST:PORT or a port of this machine, with or without /metrics.
Result<Url> parse_server_url(std::string_view text);

// Finds the node's inference servers and reads their metrics. Both happen on other threads, and a frame gets the latest
// answers, so no server can hold up a tick.
class ServerWatch {
 public:
  explicit ServerWatch(const SamplingSettings& settings);

  // Adds the servers' readings and series to the frame, and marks their GPUs. Call it once the GPUs have their tenants.
  void annotate(Frame& frame);

  // Whether a later frame would know more.
  [[nodiscard]] bool is_busy() const;

 private:
  // A server that is to be watched now.
  struct Target {
    std::optional<Url> url;  // absent if we cannot reach it
    bool is_given = false;   // by --server
    FoundServer found;
  };
  struct TimedScrape {
    ServerScrape scrape;
    TimePoint time;
  };

  // What has been read of one server.
  struct Watched {
    BackgroundTask<TimedScrape> task{"", 1min};
    std::shared_ptr<const TimedScrape> latest;
    ServerTrack track;
    std::shared_ptr<const ServerLog> log;
  };

  [[nodiscard]] std::map<std::string, Target> list_targets(const Frame& frame);

  // Starts a scrape if one is due. Returns whether a new one has come since the last call.
  bool read(const Target& target, Watched& server) const;

  // Adds the server to the frame. `seconds` have passed since the last frame.
  void describe(const std::string& name, const Target& target, double seconds, Frame& frame);

  Folder root_;
  bool finds_servers_;
  bool reads_metrics_;  // not under `run`, where each read would be a line in the job's output
  std::vector<Url> given_;
  Prices prices_;
  Duration period_;
  std::vector<uint32_t> asked_pids_;
  std::optional<TimePoint> last_tick_;
  BackgroundTask<std::vector<FoundServer>> finder_{"server_finder", 10min};
  std::map<std::string, Watched> servers_;  // by name
};

}  // namespace gpusleuth
