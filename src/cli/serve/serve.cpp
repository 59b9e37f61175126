
#include "agent/agent.hpp"
#include "base/files.hpp"
#include "base/version.hpp"
#include "cli/flags/kafka_flags.hpp"
#include "cli/serve/reloader.hpp"
#include "cli/serve/serve_flags.hpp"
#include "cli/serve/serve_settings.hpp"
#include "cli/serve/server_endpoint.hpp"
#include "cli/serve/stop_signals.hpp"
#include "cli/serve/upload_diagnosis.hpp"
#include "model/findings/finding_json.hpp"
#include "store/state_folder.hpp"

namespace gpusleuth {
namespace {

constexpr std::string_view kFooter =
    R"(Every flag and environment variable of dcgm-exporter is recognised; docs/flags.md says which have no effect here.

Signals:
  HUP   reload the counters and the watch groups
  USR1  release the GPUs, which a GPU reset or a driver upgrade requires
  USR2  read the GPUs again

Examples:
  gpusleuth serve                             serve on port 9400
  gpusleuth serve --demo                      a simulated node, to look at the page without a GPU
  gpusleuth serve --replay job.db             play a recording
  gpusleuth serve --once -f all               print every field once
  gpusleuth serve -f counters.csv -c 1000     dcgm-exporter's counters, renewed every second
  gpusleuth serve --dialect classic,4.9       old and new names side by side)";

PageSource page_source(const std::shared_ptr<LiveState>& live_state, const ServeSettings& settings) {
  return {[live_state] { return live_state->view(); },
          [live_state](double from, double to, size_t steps) { return live_state->timeline(from, to, steps); },
          diagnose_upload,
          [live_state] { return write_findings(live_state->public_findings()); },
          {},
          [live_state] { return live_state->bill(); },
          settings.scrape.names_users};
}

void announce(const std::string& url, const ServeSettings& settings) {
  log::info("Serving {}/metrics, renewed every {:g} s", url, to_seconds(settings.sampling.interval));
  if (settings.page == PageAccess::all) {
    log::info("The page is at {}/, for everyone who can reach it", url);
  } else if (settings.page != PageAccess::off) {
    log::info("The page is at {}/", url);
  }
}

Status serve_playback(ServerEndpoint endpoint, const ServeSettings& settings, const Playback& playback) {
  // A large file is read first, and Ctrl-C must work meanwhile.
  const auto player = Player::open(playback, settings.sampling, settings.scrape);
  if (!player) {
    return fail(player.error());
  }
  const sigset_t signals = block_signals();
  const auto routes = std::make_shared<Routes>(settings.page, page_source((*player)->live_state(), settings));
  const std::string url = endpoint.url();
  return (*player)->start([routes](std::string scrape) { routes->publish(std::move(scrape)); }).map([&] {
    const HttpServer server(std::move(endpoint.listener), *routes, settings.timeouts, endpoint.access);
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
  const auto [scheme, endpoint] = cut(url, "://localhost:");
  if (endpoint.empty() || hostname.empty()) {
    return url;
  }
  return fmt::format("{}://{}:{}", scheme, hostname, endpoint);
}

void serve_machine(ServerEndpoint endpoint, const Options& options, const ServeSettings& settings,
                   std::shared_ptr<KafkaProducer> kafka) {
  const sigset_t signals = block_signals();
  LiveState::Settings of_board = live_state_settings(settings.sampling);
  of_board.kafka = std::move(kafka);
  const StateFolder folder(settings.sampling.data_dir, Folder(settings.sampling.root));
  // With an empty stem, the bill is kept in memory only.
  of_board.bill_stem = "";
  if (settings.sampling.keeps_bill) {
    of_board.bill_stem = folder.bill_stem();
  }
  const auto live_state = std::make_shared<LiveState>(std::move(of_board));
  Routes routes(settings.page, page_source(live_state, settings));
  {
    const std::string url = endpoint.url();
    SamplingSettings sampling = settings.sampling;
    sampling.own_url = url_for_others(url, sampling.hostname);
    Agent agent(sampling, settings.scrape, *live_state, [&](std::string scrape) { routes.publish(std::move(scrape)); });
    const HttpServer server(std::move(endpoint.listener), routes, settings.timeouts, endpoint.access);
    Reloader reloader(options, settings, agent);
    announce(url, settings);
    await_stop(signals, [&](int number) {
      if (number == SIGHUP) {
        reloader.request();
      } else if (number == SIGUSR1) {
        log::info("Releasing the GPUs until SIGUSR2");
        agent.set_released(true);
      } else {
        log::info("Reading the GPUs again");
        agent.set_released(false);
      }
    });
  }
  live_state->close();
}

Status serve_until_stopped(const Options& options, const ServeSettings& settings) {
  std::optional<HostPort> address;
  if (!settings.systemd_socket) {
    address = settings.address;
  }
  auto endpoint = ServerEndpoint::open(settings.options, address);
  if (!endpoint) {
    return fail(endpoint.error());
  }
  log::info("gpusleuth {}", version());
  const auto kafka = open_kafka_producer(settings);
  if (!kafka) {
    return fail(kafka.error());
  }
  if (std::optional<Playback> playback = settings.playback) {
    playback->kafka = *kafka;
    return serve_playback(std::move(*endpoint), settings, *playback);
  }
  serve_machine(std::move(*endpoint), options, settings, *kafka);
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
  return {"serve", "Runs the node agent, which serves a live page and Prometheus metrics. It can replace dcgm-exporter",
          kFooter, serve_flags(), with_options<serve>};
}

}  // namespace gpusleuth
