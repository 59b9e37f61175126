#pragma once

#include <functional>
#include <memory>

#include "agent/node/live_state.hpp"
#include "agent/settings.hpp"
#include "outputs/metrics/scrape.hpp"

namespace gpusleuth {

// The options of --replay and --demo.
struct Playback {
  std::string file;             // empty for the demo
  std::string host;             // the one to play, where the file has several
  std::optional<double> speed;  // times real time; absent for the default
  std::shared_ptr<KafkaProducer> kafka;
};

// Where a playback puts its readings and scrapes.
struct PlaybackOutput {
  std::shared_ptr<LiveState> live_state;
  ScrapeSettings scrape;
  std::function<void(std::string scrape)> publish;
};

// Something that can be played: a file, or the demo.
struct PlaybackSource {
  Origin origin;
  std::function<ProcessName(unsigned pid)> name_process;
  std::function<void(const PlaybackOutput&)> play;  // may never return
};

// Reads the file once to find its hosts. Fails if it has nothing to play.
Result<PlaybackSource> open_replay(const Playback& playback, const Prices& prices);

// The simulated node, which plays for ever.
PlaybackSource open_demo(const Playback& playback, const SamplingSettings& sampling);

// Takes the place of the Agent for --replay and --demo. Its history is a temporary file, so that the machine's own is
// never touched.
class Player {
 public:
  static Result<std::unique_ptr<Player>> open(const Playback& playback, const SamplingSettings& sampling,
                                              ScrapeSettings scrape);

  Player(PlaybackSource source, const Prices& prices, ScrapeSettings scrape, std::shared_ptr<KafkaProducer> kafka);
  Player(const Player&) = delete;
  Player& operator=(const Player&) = delete;
  ~Player();

  // Returns once the first scrape is published. `publish` may be called after the player is gone.
  Status start(std::function<void(std::string scrape)> publish);

  [[nodiscard]] const std::shared_ptr<LiveState>& live_state() const { return output_.live_state; }

 private:
  PlaybackSource source_;
  std::string folder_;
  PlaybackOutput output_;
};

}  // namespace gpusleuth
