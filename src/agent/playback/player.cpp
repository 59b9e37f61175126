#include "agent/playback/player.hpp"

#include <unistd.h>

#include <cstdlib>
#include <future>

#include "base/log.hpp"
#include "base/system/background_thread.hpp"

namespace gpusleuth {
namespace {

constexpr double kLargestHistory = 256 * kBytesPerMib;

std::string history_in(const std::string& folder) { return folder + "/history.db"; }

// Empty if none can be made.
std::string make_temporary_folder() {
  const char* parent = std::getenv("TMPDIR");
  if (parent == nullptr || *parent == '\0') {
    parent = "/tmp";
  }
  std::string folder = fmt::format("{}/gpusleuth-XXXXXX", parent);
  if (mkdtemp(folder.data()) == nullptr) {
    log::warning("{}; the page shows only the latest readings", fail_system(folder, errno).value().message);
    return "";
  }
  return folder;
}

}  // namespace

Result<std::unique_ptr<Player>> Player::open(const Playback& playback, const SamplingSettings& sampling,
                                             ScrapeSettings scrape) {
  if (playback.file.empty()) {
    return std::make_unique<Player>(open_demo(playback, sampling), sampling.prices, std::move(scrape), playback.kafka);
  }
  auto source = open_replay(playback, sampling.prices);
  if (!source) {
    return fail(source.error());
  }
  return std::make_unique<Player>(std::move(*source), sampling.prices, std::move(scrape), playback.kafka);
}

Player::Player(PlaybackSource source, const Prices& prices, ScrapeSettings scrape, std::shared_ptr<KafkaProducer> kafka)
    : source_(std::move(source)), folder_(make_temporary_folder()) {
  LiveState::Settings live_state{source_.origin, prices, {}, source_.name_process, std::move(kafka)};
  if (source_.origin.kind == Origin::Kind::simulated) {
    live_state.bill_stem = "";
  }
  if (!folder_.empty()) {
    live_state.history = {
        .path = history_in(folder_), .appends = true, .most_bytes = kLargestHistory, .may_wait = true};
  }
  if (!scrape.hostname.empty()) {
    scrape.hostname = source_.origin.host.empty() ? "replay" : source_.origin.host;
  }
  output_ = {std::make_shared<LiveState>(std::move(live_state)), std::move(scrape)};
}

Player::~Player() {
  output_.live_state->close();
  if (!folder_.empty()) {
    unlink(history_in(folder_).c_str());
    rmdir(folder_.c_str());
  }
}

Status Player::start(std::function<void(std::string scrape)> publish) {
  const auto published = std::make_shared<std::promise<void>>();
  const std::future<void> first = published->get_future();
  PlaybackOutput output = output_;
  output.publish = [publish = std::move(publish), published, told = false](std::string scrape) mutable {
    publish(std::move(scrape));
    if (!std::exchange(told, true)) {
      published->set_value();
    }
  };
  return start_background_thread([play = source_.play, output = std::move(output)] { play(output); }).map([&] {
    first.wait_for(10s);
  });
}

}  // namespace gpusleuth
