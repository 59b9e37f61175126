#include <thread>

#include "base/log.hpp"
#include "base/system/background_thread.hpp"
#include "cli/commands/fleet_inputs.hpp"
#include "cli/flags/analysis_flags.hpp"
#include "cli/flags/bill_flags.hpp"
#include "cli/flags/examination_flags.hpp"
#include "cli/flags/kafka_flags.hpp"
#include "cli/flags/option_reader.hpp"
#include "cli/flags/prometheus_flags.hpp"
#include "cli/serve/serve_flags.hpp"
#include "cli/serve/server_endpoint.hpp"
#include "cli/serve/stop_signals.hpp"
#include "outputs/fleet/fleet_report.hpp"
#include "outputs/page/page.hpp"

namespace gpusleuth {
namespace {

// clang-format off
constexpr auto kFleetAgentFlags = std::to_array<Flag>({
    {"agents", "", "", "LIST", "Query these agents or dcgm-exporters, given as names, HOST:PORT or URLs, such as n[01-16],gpu7:9500; may be repeated", Flag::Use::works, "", true},
    {"agents-file", "", "", "FILE", "Read the list of agents from this file, or from standard input with -"},
    {"duration", "", "", "DURATION", "Watch the agents for this long. Default: 5s"},
    {"timeout", "", "", "DURATION", "How long to wait before an agent counts as unreachable. Default: 5s"},
    {"since", "", "", "TIME", "Start at this time, such as 2h or 30d ago, or 2025-07-14T08:00"},
    kUntilFlag,
});
constexpr auto kFleetOtherFlags = std::to_array<Flag>({
    {"kafka", "", "", "BROKERS", "Read the Flink job's findings from these Kafka brokers. Without --since, read the last 15 minutes"},
    {"kafka-topic", "", "", "NAME", "The topic to read. Default: gpusleuth.findings, or gpusleuth.frames with --without-flink"},
    kKafkaOptionFlag,
    kKafkaConfigFlag,
    {"without-flink", "", "", "", "Read the agents' raw readings from Kafka, and analyse them here instead of in Flink"},
    {"records", "", "", "", "With --kafka: print each finding as a line of JSON instead of a report"},
    kJsonFlag,
    {"csv", "", "", "", "Print the report as CSV"},
    {"report", "", "", "FILE", "Also write the report to a .html, .json, .csv or .md file"},
    {"verbose", "v", "", "", "Show every node, finding and job"},
    kPriceFlag,
    {"bill", "", "", "", "Print only the bill for each calendar month (UTC), by account, namespace, user and label"},
    {"month", "", "", "YYYY-MM", "Print only the bill for this month. With --prometheus, this also sets the time range to read"},
    {"cost-labels", "", "", "LABELS", "Also break the bill down by these labels of the GPU series, such as team,project"},
    kIgnoreFlag,
    {"serve", "", "", "", "Keep running, and serve the results as a live page and as Prometheus metrics"},
    {"address", "a", "", "HOST:PORT", "With --serve: where to listen. Default: :9401"},
    {"interval", "", "", "DURATION", "With --serve: the time between updates. Default: 15s"},
    {"page", "", "", "WHO", "Who may see the page: trusted (localhost and signed-in users), loopback, all or off. Default: trusted"},
    {"web-config-file", "", "", "FILE", "Prometheus's web configuration file, for TLS and users, as with gpusleuth serve"},
    kUserLabelsFlag,
});
constexpr auto kFleetFlags = join_flags(kFleetAgentFlags, kPrometheusFlags, kFleetOtherFlags);
// clang-format on

constexpr std::string_view kFleetFooter = R"(Examples:
  gpusleuth fleet --agents 'n[01-64]'                          the present state, from agents or dcgm-exporters
  gpusleuth fleet --prometheus http://prom:9090 --since 30d    the last 30 days, without installing agents
  gpusleuth fleet --agents-file nodes.txt --bill --csv         what each team owes, by month
  gpusleuth fleet results/ --report fleet.html                 bundles, output of tests, recordings
  gpusleuth fleet --agents-file nodes.txt --serve              live, at http://localhost:9401/
  gpusleuth fleet --kafka broker:9092                          what the Flink job has found)";

// The fleet's state and its latest report. The thread that updates it may hang on a silent server, so that thread
// shares ownership of it. Only report() may be called from other threads.
struct LiveFleet {
  LiveFleet(Prices prices, bool watched) : seen(std::move(prices), watched) {}

  void update() {
    constexpr double kJobsKeptSeconds = 3600;
    const Status gathered = gatherer->refresh();
    std::string outage;
    if (!gathered) {
      outage = gathered.error().message;
    }
    if (outage.empty() != std::exchange(was_up, outage.empty())) {
      if (gathered) {
        log::info("The input answers again");
      } else {
        log::warning("{}", outage);
      }
    }
    if (seen.is_watched) {
      seen.costs.forget_jobs_before(seen.end - kJobsKeptSeconds);
    }
    show(outage);
  }

  void show(const std::string& outage) {
    seen.outage = outage;
    auto fleet = std::make_shared<FleetReport>(fleet::report_on(seen, ignored));
    routes->publish(fleet_as_metrics(*fleet, names_users));
    // Made here and not for each request, since it takes a second for a large fleet.
    std::string view = packed_fleet_view_as_json(*fleet);
    const std::lock_guard lock(mutex);
    latest = std::move(fleet);
    latest_view = std::move(view);
  }

  std::string packed_view() {
    const std::lock_guard lock(mutex);
    return latest_view;
  }

  std::shared_ptr<const FleetReport> report() {
    const std::lock_guard lock(mutex);
    return latest;
  }

  fleet::FleetState seen;
  std::vector<doctor::IgnoreRule> ignored;
  std::unique_ptr<gather::Gatherer> gatherer;
  std::unique_ptr<Routes> routes;
  bool names_users = false;
  bool was_up = true;
  std::mutex mutex;
  std::shared_ptr<const FleetReport> latest;
  std::string latest_view;
};

Status serve_fleet(const Options& options, const std::shared_ptr<LiveFleet>& watch) {
  HostPort address{"", 9401};
  Duration interval = 15s;
  PageAccess page = PageAccess::trusted;
  OptionReader reader(options);
  reader.read("address", address, parse_host_port);
  reader.read("interval", interval, parse_seconds);
  reader.read("page", page, parse_page_access);
  reader.read("user-labels", watch->names_users, parse_boolean);
  auto endpoint = reader.status().and_then([&] { return ServerEndpoint::open(options, address); });
  if (!endpoint) {
    return fail(endpoint.error());
  }
  // Files are read only once, so an error in them ends the command.
  std::string outage = "the input is still being read for the first time";
  if (!watch->seen.is_watched) {
    if (Status read = watch->gatherer->refresh(); !read) {
      return read;
    }
    outage.clear();
  }
  const sigset_t signals = block_signals();
  watch->routes =
      std::make_unique<Routes>(page, PageSource{.fleet = [watch] { return fleet_view_as_json(*watch->report()); },
                                                .bill = [watch] { return *watch->report()->cost.months; },
                                                .packed_fleet = [watch] { return watch->packed_view(); }});
  watch->show(outage);
  const auto keep_updating = [watch, interval] {
    for (TimePoint next = Clock::now(); watch->seen.is_watched; next = std::max(next + interval, Clock::now())) {
      std::this_thread::sleep_until(next);
      watch->update();
    }
  };
  return start_background_thread(keep_updating).map([&] {
    const std::string url = endpoint->url();
    const HttpServer server(std::move(endpoint->listener), *watch->routes, {}, endpoint->access);
    log::info("Serving {}/metrics, and the page at {}/", url, url);
    await_stop(signals, [](int /*number*/) {});
  });
}

Result<int> run_fleet(const Invocation& given) {
  Invocation call = given;
  const auto bill = read_bill_request(call);
  if (!bill) {
    return fail(bill.error());
  }
  Prices prices;
  std::vector<doctor::IgnoreRule> ignored;
  bool serves = false;
  bool prints_records = false;
  OptionReader reader(call.options);
  reader.read("price", prices, parse_prices);
  reader.read("ignore", ignored, doctor::parse_ignore_rules);
  reader.read("serve", serves, parse_boolean);
  reader.read("records", prints_records, parse_boolean);
  const auto output = reader.status().and_then([&] { return read_report_options(call.options, true); });
  if (bill->has_only_files) {
    return output.and_then([&](const ReportOptions& valid) { return publish_bill(*bill, {}, valid); });
  }
  const auto watch = std::make_shared<LiveFleet>(std::move(prices), is_watched(call, serves));
  watch->ignored = std::move(ignored);
  auto progress = std::make_unique<ProgressLine>();
  auto gatherer = output.and_then(
      [&](const ReportOptions& /*valid*/) { return open_fleet_input(call, serves, watch->seen, *progress); });
  if (!gatherer) {
    return fail(gatherer.error());
  }
  watch->gatherer = std::move(*gatherer);
  if (serves) {
    return serve_fleet(call.options, watch).map([] { return 0; });
  }
  const Status gathered = watch->gatherer->refresh();
  progress.reset();
  if (!gathered) {
    return fail(gathered.error());
  }
  if (prints_records) {
    for (const std::string& note : watch->seen.notes) {
      log::warning("{}", note);
    }
    return 0;
  }
  const FleetReport fleet = fleet::report_on(watch->seen, watch->ignored);
  if (bill->is_wanted) {
    return publish_bill(*bill, fleet, *output);
  }
  return publish(*output, {[&](const TextStyle& style) { return fleet_as_text(fleet, style); },
                           [&] { return fleet_as_json(fleet); }, [&] { return fleet_as_markdown(fleet); },
                           [&] { return fleet_as_html(fleet); }, [&] { return fleet_as_csv(fleet); }})
      .map([] { return 0; });
}

}  // namespace

Command fleet_command() {
  return {"fleet",
          "Shows which of many nodes need attention, finds outliers and stragglers, and adds up the wasted GPU time",
          kFleetFooter,
          kFleetFlags,
          run_fleet,
          "Files or folders in any format that doctor and analyze read, or agents as HOST:PORT"};
}

}  // namespace gpusleuth
