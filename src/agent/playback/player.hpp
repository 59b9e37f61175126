#pragma once

#include <functional>
#include <memory>

#include "agent/node/node_board.hpp"
#include "agent/settings.hpp"
#include "outputs/metrics/scrape.hpp"

namespace gpusleuth {

struct Playback {
  std::string file;  // empty for the demo
  std::string host;
  std::optional<double> speed;
  std::shared_ptr<KafkaProducer> kafka;
};

// What a show is played on.
struct Stage {
  std::shared_ptr<NodeBoard> board;
  ScrapeSettings scrape;
  std::function<void(std::string scrape)> publish;
};

struct Show {
  Origin origin;
  std::function<ProcessName(unsigned pid)> name_process;
  std::function<void(const Stage&)> play;  // may never return
};

// Fails for a file with nothing to play.
Result<Show> replay_show(const Playback& playback, const Prices& prices);
Show demo_show(const Playback& playback, const SamplingSettings& sampling);

// Stands in for the agent. Its history is a temporary one, so that the machine's own is never touched.
class Player {
 public:
  static Result<std::unique_ptr<Player>> open(const Playback& playback, const SamplingSettings& sampling,
                                              ScrapeSettings scrape);

  Player(Show show, const Prices& prices, ScrapeSettings scrape, std::shared_ptr<KafkaProducer> kafka);
  Player(const Player&) = delete;
  Player& operator=(const Player&) = delete;
  ~Player();

  // Returns once the first scrape is published. `publish` may be called after the player is gone.
  Status start(std::function<void(std::string scrape)> publish);

  [[nodiscard]] const std::shared_ptr<NodeBoard>& board() const { return stage_.board; }

 private:
  Show show_;
  std::string folder_;
  Stage stage_;
};

}  // namespace gpusleuth
