#pragma once

#include <deque>

#include "model/jobs/server_scrape.hpp"

namespace gpusleuth {

// Follows one live inference server: turns its counters into readings and figures, and relates them to what its GPUs
// cost. It keeps a quarter of an hour. Times are in seconds, on a steady clock. It is for one thread.
class ServerTrack {
 public:
  // Sums since the first scrape. They all grow at each scrape, and never fall, even when the server restarts.
  struct Totals {
    double generated_tokens = kUnknown;
    double prompt_tokens = kUnknown;
    double preemptions = kUnknown;
    double dollars = kUnknown;
    double joules = kUnknown;
  };

  // `source` is the name that the evidence cites.
  void add_scrape(ServerScrape scrape, double time, const std::string& source);

  // Adds what its GPUs have cost since the last call. Either figure may be kUnknown.
  void add_usage(double dollars, double joules);

  // Returns the server's kind, model, settings, readings and figures. The caller fills in the rest, such as its GPUs.
  [[nodiscard]] ServerLog to_log() const;

  [[nodiscard]] const Totals& totals() const { return totals_; }

 private:
  // From one scrape to the next.
  struct Step {
    double seconds = 0;
    Totals amounts;
    LatencyHistogram first_token;
    LatencyHistogram next_token;
  };

  void add_readings(const ServerScrape& scrape, double seconds, const std::string& source);
  void add_step(const ServerScrape& scrape, double seconds);
  [[nodiscard]] Step sum_of_last(double seconds) const;

  ServerScrape latest_;
  double latest_time_ = kUnknown;
  std::map<std::string, std::vector<ServerReading>> engines_;
  std::deque<Step> steps_;
  Totals pending_;  // the usage since the latest scrape
  Totals totals_;
};

}  // namespace gpusleuth
