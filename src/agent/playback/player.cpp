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
  const char* chosen = std::getenv("TMPDIR");
  std::string folder = fmt::format("{}/gpusleuth-XXXXXX", chosen != nullptr && *chosen != '\0' ? chosen : "/tmp");
  if (mkdtemp(folder.data()) == nullptr) {
    log::warning("{}; the page shows only the latest readings", fail_system(folder, errno).value().message);
    return "";
  }
  return folder;
}

}  // namespace

Result<std::unique_ptr<Player>> Player::open(const Playback& playback, const SamplingSettings& sampling,
                                             ScrapeSettings scrape) {
  auto show = playback.file.empty() ? demo_show(playback, sampling) : replay_show(playback, sampling.prices);
  if (!show) {
    return fail(show.error());
  }
  return std::make_unique<Player>(std::move(*show), sampling.prices, std::move(scrape), playback.kafka);
}

Player::Player(Show show, const Prices& prices, ScrapeSettings scrape, std::shared_ptr<KafkaProducer> kafka)
    : show_(std::move(show)), folder_(make_temporary_folder()) {
  NodeBoard::Settings board{show_.origin, prices, {}, show_.name_process, std::move(kafka)};
  if (show_.origin.kind == Origin::Kind::simulated) {
    board.bill_stem = "";
  }
  if (!folder_.empty()) {
    board.history = {.path = history_in(folder_), .appends = true, .most_bytes = kLargestHistory, .may_wait = true};
  }
  if (!scrape.hostname.empty()) {
    scrape.hostname = show_.origin.host.empty() ? "replay" : show_.origin.host;
  }
  stage_ = {std::make_shared<NodeBoard>(std::move(board)), std::move(scrape)};
}

Player::~Player() {
  stage_.board->close();
  if (!folder_.empty()) {
    unlink(history_in(folder_).c_str());
    rmdir(folder_.c_str());
  }
}

Status Player::start(std::function<void(std::string scrape)> publish) {
  const auto published = std::make_shared<std::promise<void>>();
  const std::future<void> first = published->get_future();
  Stage stage = stage_;
  stage.publish = [publish = std::move(publish), published, told = false](std::string scrape) mutable {
    publish(std::move(scrape));
    if (!std::exchange(told, true)) {
      published->set_value();
    }
  };
  return start_background_thread([play = show_.play, stage = std::move(stage)] { play(stage); }).map([&] {
    first.wait_for(10s);
  });
}

}  // namespace gpusleuth
