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
#include "cli/serve/port.hpp"
#include "cli/serve/serve_flags.hpp"
#include "outputs/fleet/fleet_report.hpp"
#include "outputs/page/page.hpp"

namespace gpusleuth {
namespace {

// clang-format off
constexpr auto kFleetFlags = std::to_array<Flag>({
    {"agents", "", "", "LIST", "Ask these agents or dcgm-exporters: names, HOST:PORT or URLs, as n[01-16],gpu7:9500; may repeat", Flag::Use::works, "", true},
    {"agents-file", "", "", "FILE", "The same from a file, or - for standard input"},
    {"duration", "", "", "DURATION", "Watch the agents for this long. Default: 5s"},
    {"timeout", "", "", "DURATION", "An agent that takes longer is unreachable. Default: 5s"},
    kPrometheusFlag,
    {"since", "", "", "TIME", "From this time: 2h, 30d, or 2025-07-14T08:00"},
    {"until", "", "", "TIME", "Up to this time"},
    kSelectFlag,
    kStepFlag,
    kHostLabelFlag,
    kJobLabelFlag,
    kTokenFileFlag,
    kHeaderFlag,
    kCaFileFlag,
    {"kafka", "", "", "BROKERS", "Show what the Flink job has found. Default span: the last 15 minutes"},
    {"kafka-topic", "", "", "NAME", "Default: gpusleuth.findings, or gpusleuth.frames with --without-flink"},
    kKafkaOptionFlag,
    kKafkaConfigFlag,
    {"without-flink", "", "", "", "Read the agents' frames from Kafka, and analyse them here"},
    {"records", "", "", "", "Print the records of findings, a line of JSON each, in place of a report"},
    kJsonFlag,
    {"csv", "", "", "", "Print the report as CSV"},
    {"report", "", "", "FILE", "Also write it to a .html, .json, .csv or .md file"},
    {"verbose", "v", "", "", "Show every node, finding and job"},
    kPriceFlag,
    {"bill", "", "", "", "Print only the bill by calendar month in UTC: by account, namespace, user and label"},
    {"month", "", "", "YYYY-MM", "The same for one month; it is also the span to read from Prometheus"},
    {"cost-labels", "", "", "LABELS", "Bill by these labels of the GPUs' series too, as team,project"},
    kIgnoreFlag,
    {"serve", "", "", "", "Keep it live, as a page and as metrics"},
    {"address", "a", "", "HOST:PORT", "Where to serve. Default: :9401"},
    {"interval", "", "", "DURATION", "The time between looks. Default: 15s"},
    {"page", "", "", "WHO", "Who may see the page: trusted (default: localhost, and whoever has signed in), loopback, all or off"},
    {"web-config-file", "", "", "FILE", "TLS and users, as for serve"},
    kUserLabelsFlag,
});
// clang-format on

constexpr std::string_view kFleetFooter = R"(Examples:
  gpusleuth fleet --agents 'n[01-64]'                          agents, or dcgm-exporters, as they are now
  gpusleuth fleet --prometheus http://prom:9090 --since 30d    last month, with nothing installed
  gpusleuth fleet --agents-file nodes.txt --bill --csv         what each team owes, by month
  gpusleuth fleet results/ --report fleet.html                 bundles, output of tests, recordings
  gpusleuth fleet --agents-file nodes.txt --serve_fleet              live, at http://localhost:9401/
  gpusleuth fleet --kafka broker:9092                          what the Flink job has found)";

// The thread that looks may hang in a server's silence, and so owns all that it uses.
struct Watch {
  Watch(Prices prices, bool watched) : seen(std::move(prices), watched) {}

  void look() {
    constexpr double kJobsKeptSeconds = 3600;
    const Status looked = gatherer->look();
    const std::string outage = looked ? "" : looked.error().message;
    if (outage.empty() != std::exchange(was_up, outage.empty())) {
      if (looked) {
        log::info("The input answers again");
      } else {
        log::warning("{}", outage);
      }
    }
    seen.costs.forget_jobs_before(seen.is_watched ? seen.end - kJobsKeptSeconds : kUnknown);
    show(outage);
  }

  void show(const std::string& outage) {
    seen.outage = outage;
    auto fleet = std::make_shared<FleetReport>(fleet::report_on(seen, ignored));
    routes->publish(fleet_as_metrics(*fleet, names_users));
    const std::lock_guard lock(mutex);
    latest = std::move(fleet);
  }

  std::shared_ptr<const FleetReport> report() {
    const std::lock_guard lock(mutex);
    return latest;
  }

  fleet::Observations seen;
  std::vector<doctor::IgnoreRule> ignored;
  std::unique_ptr<gather::Gatherer> gatherer;
  std::unique_ptr<Routes> routes;
  bool names_users = false;
  bool was_up = true;
  std::mutex mutex;
  std::shared_ptr<const FleetReport> latest;
};

Status serve_fleet(const Options& options, const std::shared_ptr<Watch>& watch) {
  HostPort address{"", 9401};
  Duration interval = 15s;
  PageAccess page = PageAccess::trusted;
  OptionReader reader(options);
  reader.read("address", address, parse_host_port);
  reader.read("interval", interval, parse_seconds);
  reader.read("page", page, parse_page_access);
  reader.read("user-labels", watch->names_users, parse_boolean);
  auto port = reader.status().and_then([&] { return Port::open(options, address); });
  // Files are read once, so what is wrong with them ends it.
  const Status read = port && !watch->seen.is_watched ? watch->gatherer->look() : Status();
  if (!port || !read) {
    return fail(port ? read.error() : port.error());
  }
  const sigset_t signals = block_signals();
  watch->routes =
      std::make_unique<Routes>(page, PageSource{.fleet = [watch] { return fleet_view_as_json(*watch->report()); },
                                                .bill = [watch] { return *watch->report()->cost.months; }});
  watch->show(watch->seen.is_watched ? "the first look is not over yet" : "");
  const auto keep_looking = [watch, interval] {
    for (TimePoint next = Clock::now(); watch->seen.is_watched; next = std::max(next + interval, Clock::now())) {
      std::this_thread::sleep_until(next);
      watch->look();
    }
  };
  return start_background_thread(keep_looking).map([&] {
    const std::string url = port->url();
    const HttpServer server(std::move(port->listener), *watch->routes, {}, port->access);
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
  const auto watch = std::make_shared<Watch>(std::move(prices), is_watched(call, serves));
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
  const Status looked = watch->gatherer->look();
  progress.reset();
  if (!looked || prints_records) {
    std::ranges::for_each(looked ? watch->seen.notes : std::vector<std::string>(),
                          [](const std::string& note) { log::warning("{}", note); });
    return looked.map([] { return 0; });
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
  return {
      "fleet",      "Ranks many nodes by their need of attention, finds outliers and stragglers, and sums up the waste",
      kFleetFooter, kFleetFlags,
      run_fleet,    "Files or folders of all that doctor and analyze read; or agents as HOST:PORT"};
}

}  // namespace gpusleuth
