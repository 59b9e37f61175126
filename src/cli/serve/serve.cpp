
#include "agent/agent.hpp"
#include "base/files.hpp"
#include "base/version.hpp"
#include "cli/flags/kafka_flags.hpp"
#include "cli/serve/paste_judge.hpp"
#include "cli/serve/port.hpp"
#include "cli/serve/reloader.hpp"
#include "cli/serve/serve_flags.hpp"
#include "cli/serve/serve_settings.hpp"
#include "model/findings/finding_json.hpp"
#include "store/state_folder.hpp"

namespace gpusleuth {
namespace {

constexpr std::string_view kFooter =
    R"(Every flag and variable of dcgm-exporter is known; docs/flags.md says which have no effect here.

Signals:
  HUP   reload the counters and the watch groups
  USR1  let go of the GPUs, as a GPU reset or a driver upgrade needs
  USR2  take them again

Examples:
  gpusleuth serve                             serve on port 9400
  gpusleuth serve --demo                      a simulated node, to look at the page without a GPU
  gpusleuth serve --replay job.db             play a recording
  gpusleuth serve --once -f all               print every field once
  gpusleuth serve -f counters.csv -c 1000     dcgm-exporter's counters, renewed every second
  gpusleuth serve --dialect classic,4.9       old and new names side by side)";

PageSource page_source(const std::shared_ptr<NodeBoard>& board, const ServeSettings& settings) {
  return {[board] { return board->view(); },
          [board](double from, double to, size_t steps) { return board->timeline(from, to, steps); },
          judge_upload,
          [board] { return write_findings(board->public_findings()); },
          {},
          [board] { return board->bill(); },
          settings.scrape.names_users};
}

void announce(const std::string& url, const ServeSettings& settings) {
  log::info("Serving {}/metrics, renewed every {:g} s", url, to_seconds(settings.sampling.interval));
  if (settings.page != PageAccess::off) {
    log::info("The page is at {}/{}", url, settings.page == PageAccess::all ? ", for everyone who can reach it" : "");
  }
}

Status serve_playback(Port port, const ServeSettings& settings, const Playback& playback) {
  // A large file is read first, and Ctrl-C must work meanwhile.
  const auto player = Player::open(playback, settings.sampling, settings.scrape);
  if (!player) {
    return fail(player.error());
  }
  const sigset_t signals = block_signals();
  const auto routes = std::make_shared<Routes>(settings.page, page_source((*player)->board(), settings));
  const std::string url = port.url();
  return (*player)->start([routes](std::string scrape) { routes->publish(std::move(scrape)); }).map([&] {
    const HttpServer server(std::move(port.listener), *routes, settings.timeouts, port.access);
    announce(url, settings);
    await_stop(signals, [](int /*number*/) {});
  });
}

// Null without --kafka. It is never destroyed, since that waits for a look-up of the broker's name that may hang.
Result<std::shared_ptr<KafkaProducer>> open_kafka_producer(const ServeSettings& settings) {
  using Shared = std::shared_ptr<KafkaProducer>;
  return read_kafka_settings(settings.options, kFramesTopic)
      .and_then([&](const KafkaSettings& kafka) -> Result<Shared> {
        if (kafka.brokers.empty()) {
          return nullptr;
        }
        if (settings.sampling.hostname.empty()) {
          return fail("--kafka needs the host's name, so it cannot go with --no-hostname");
        }
        return KafkaProducer::open(kafka).map([&](std::unique_ptr<KafkaProducer> producer) {
          log::info("Publishing frames to {} at {}", kafka.topic, kafka.brokers);
          return Shared(producer.release(), [](KafkaProducer* /*kept*/) {});
        });
      });
}

// A port on every interface is announced as localhost.
std::string url_for_others(const std::string& url, const std::string& hostname) {
  const auto [scheme, port] = cut(url, "://localhost:");
  if (port.empty() || hostname.empty()) {
    return url;
  }
  return fmt::format("{}://{}:{}", scheme, hostname, port);
}

void serve_machine(Port port, const Options& options, const ServeSettings& settings,
                   std::shared_ptr<KafkaProducer> kafka) {
  const sigset_t signals = block_signals();
  NodeBoard::Settings of_board = live_board(settings.sampling);
  of_board.kafka = std::move(kafka);
  const StateFolder folder(settings.sampling.data_dir, Folder(settings.sampling.root));
  of_board.bill_stem = settings.sampling.keeps_bill ? folder.bill_stem() : "";
  const auto board = std::make_shared<NodeBoard>(std::move(of_board));
  Routes routes(settings.page, page_source(board, settings));
  {
    const std::string url = port.url();
    SamplingSettings sampling = settings.sampling;
    sampling.own_url = url_for_others(url, sampling.hostname);
    Agent agent(sampling, settings.scrape, *board, [&](std::string scrape) { routes.publish(std::move(scrape)); });
    const HttpServer server(std::move(port.listener), routes, settings.timeouts, port.access);
    Reloader reloader(options, settings, agent);
    announce(url, settings);
    await_stop(signals, [&](int number) {
      if (number == SIGHUP) {
        reloader.request();
      } else {
        log::info("{}", number == SIGUSR1 ? "Letting go of the GPUs until SIGUSR2" : "Taking the GPUs again");
        agent.set_released(number == SIGUSR1);
      }
    });
  }
  board->close();
}

Status serve_until_stopped(const Options& options, const ServeSettings& settings) {
  auto port = Port::open(settings.options, settings.systemd_socket ? std::nullopt : std::optional(settings.address));
  if (!port) {
    return fail(port.error());
  }
  log::info("gpusleuth {}", version());
  const auto kafka = open_kafka_producer(settings);
  if (!kafka) {
    return fail(kafka.error());
  }
  if (std::optional<Playback> playback = settings.playback) {
    playback->kafka = *kafka;
    return serve_playback(std::move(*port), settings, *playback);
  }
  serve_machine(std::move(*port), options, settings, *kafka);
  return {};
}

Status serve(const Options& options) {
  const auto settings = resolve_serve_settings(options);
  if (!settings) {
    return fail(settings.error());
  }
  log::configure(settings->debug ? log::Level::debug : log::Level::info, settings->log_format);
  for (const std::string& notice : settings->notices) {
    log::notice("{}", notice);
  }
  if (settings->sampling.once) {
    return scrape_once(settings->sampling, settings->scrape).and_then(write_standard_output);
  }
  return serve_until_stopped(options, *settings);
}

}  // namespace

Command serve_command() {
  return {"serve", "The node agent: a live page, and GPU and host metrics for Prometheus in place of dcgm-exporter",
          kFooter, serve_flags(), with_options<serve>};
}

}  // namespace gpusleuth
