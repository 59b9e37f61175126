#include "acting/controller.hpp"

#include "acting/kubernetes/kubernetes_scheduler.hpp"
#include "agent/workloads/settings.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "cli/option_reader.hpp"
#include "cli/port.hpp"
#include "cli/prometheus_flags.hpp"
#include "client/api_server.hpp"

namespace gpusleuth {
namespace {

// clang-format off
constexpr auto kFlags = std::to_array<Flag>({
    {"kubernetes", "", "", "", "Show the findings as node conditions and Events"},
    {"act", "", "", "", "Take a node with a critical fault out of service, and put it back when it is repaired"},
    {"dry-run", "", "", "", "Log what --act would do, and change nothing"},
    {"confirm-after", "", "", "DURATION", "A fault must hold for this long. Default: 30s"},
    {"return-after", "", "", "DURATION", "The checks must pass for this long before a node returns. Default: 5m"},
    {"max-out", "", "", "PERCENT", "The most GPU nodes to have taken out at once, but one at least. Default: 10"},
    {"max-faults", "", "", "N", "A node that is taken out this often within --fault-window stays out. Default: 3"},
    {"fault-window", "", "", "DURATION", "Default: 24h"},
    {"interval", "", "", "DURATION", "The time between rounds. Default: 15s"},
    {"once", "", "", "", "End after one round. To act in it, set --confirm-after and --return-after to 0s"},
    {"agent-port", "", "", "PORT", "Where the agents listen. Default: 9400"},
    {"agent-tls", "", "", "", "Ask the agents by https"},
    {"agent-tls-name", "", "", "NAME", "The name in the agents' certificates. Default: each one's address"},
    kTokenFileFlag,
    kCaFileFlag,
    {"timeout", "", "", "DURATION", "An agent that takes longer does not answer. Default: 5s"},
    {"namespace", "", "", "NAME", "Of the agents' pods. Default: the service account's"},
    {"pod-selector", "", "", "LABELS", "Of the agents' pods. Default: app.kubernetes.io/name=gpusleuth"},
    {"node-selector", "", "", "LABELS", "Look only at these nodes, which spares the API server of a large cluster"},
    {"api-server", "", "", "URL", "Default: the pod's own cluster"},
    {"kubernetes-service-account", "", "GPUSLEUTH_SERVICE_ACCOUNT", "DIR", "Holds token and ca.crt for the API server. Default: the pod's own"},
});
// clang-format on

constexpr std::string_view kFooter = R"(Examples:
  gpusleuth controller --kubernetes              conditions and Events, as the Helm chart runs it
  gpusleuth controller --kubernetes --dry-run    which nodes it would cordon
  gpusleuth controller --kubernetes --act        cordon and uncordon too)";

using OpenedScheduler = Result<std::unique_ptr<acting::Scheduler>>;

auto whole_number(unsigned least, unsigned most) {
  return [=](std::string_view text) -> Result<unsigned> {
    const auto number = parse_number<unsigned>(text);
    if (!number || *number < least || *number > most) {
      return fail("'{}' is not a whole number from {} to {}", text, least, most);
    }
    return *number;
  };
}

Result<unsigned> parse_whole_percent(std::string_view text) {
  if (text.ends_with('%')) {
    text.remove_suffix(1);
  }
  return whole_number(1, 100)(text);
}

Result<Duration> parse_wait(std::string_view text) {
  if (is_one_of(text, "0 0s")) {
    return Duration::zero();
  }
  return parse_seconds(text);
}

Result<acting::ControllerSettings> read_settings(const Options& options) {
  const auto http = read_http_settings(options);
  if (!http) {
    return fail(http.error());
  }
  acting::ControllerSettings settings{.agents = *http};
  settings.agents.timeout = 5s;
  settings.agents.server_name = option_text(options, "agent-tls-name");
  OptionReader reader(options);
  reader.read("act", settings.acts, parse_boolean);
  reader.read("dry-run", settings.is_dry_run, parse_boolean);
  reader.read("confirm-after", settings.policy.confirm_after, parse_wait);
  reader.read("return-after", settings.policy.return_after, parse_wait);
  reader.read("max-out", settings.policy.most_percent, parse_whole_percent);
  reader.read("max-faults", settings.policy.most_faults, whole_number(1, 20));
  reader.read("fault-window", settings.policy.fault_window, parse_seconds);
  reader.read("timeout", settings.agents.timeout, parse_seconds);
  return reader.status().map([&] { return settings; });
}

// The agents' scheme and port, without a host.
Result<Url> read_agent_url(const Options& options) {
  Url url;
  unsigned port = 9400;
  OptionReader reader(options);
  reader.read("agent-port", port, whole_number(1, UINT16_MAX));
  reader.read("agent-tls", url.secure, parse_boolean);
  url.port = static_cast<uint16_t>(port);
  return reader.status().map([&] { return url; });
}

OpenedScheduler open_kubernetes(const Options& options, const Url& agent) {
  const auto as_it_is = [](const std::string& text) { return Result<std::string>(text); };
  acting::KubernetesSettings settings{
      .api_server = api_server_of_pod(), .service_account = WorkloadSettings().service_account, .agent = agent};
  OptionReader reader(options);
  reader.read("api-server", settings.api_server, as_it_is);
  reader.read("kubernetes-service-account", settings.service_account, parse_root);
  reader.read("namespace", settings.space, as_it_is);
  reader.read("pod-selector", settings.pod_selector, as_it_is);
  reader.read("node-selector", settings.node_selector, as_it_is);
  const auto api =
      reader.status().and_then([&] { return connect_to_api_server(settings.api_server, settings.service_account); });
  if (!api) {
    return fail(api.error());
  }
  if (settings.space.empty()) {
    settings.space = Folder(settings.service_account).text("namespace");
  }
  if (settings.space.empty()) {
    return fail("{} names no namespace, so give that of the agents' pods with --namespace", settings.service_account);
  }
  return acting::make_kubernetes_scheduler(std::move(settings));
}

OpenedScheduler open_scheduler(const Options& options) {
  bool is_kubernetes = false;
  OptionReader reader(options);
  reader.read("kubernetes", is_kubernetes, parse_boolean);
  const auto agent = reader.status().and_then([&] { return read_agent_url(options); });
  if (!agent) {
    return fail(agent.error());
  }
  if (is_kubernetes) {
    return open_kubernetes(options, *agent);
  }
  return fail("controller needs --kubernetes");
}

// False if we are told to stop meanwhile.
bool rest_until(TimePoint end, const sigset_t& signals) {
  while (true) {
    const std::chrono::nanoseconds left = std::max(end - Clock::now(), Duration::zero());
    const timespec timeout{left / 1s, (left % 1s).count()};
    const int number = sigtimedwait(&signals, nullptr, &timeout);
    if (number == SIGTERM || number == SIGINT) {
      return false;
    }
    if (Clock::now() >= end) {
      return true;
    }
  }
}

// A signal never ends it within a round.
void run_until_stopped(acting::Controller& controller, Duration interval) {
  const sigset_t signals = block_signals();
  std::string last_error;
  while (true) {
    const TimePoint next = Clock::now() + interval;
    if (const Status done = controller.run_round(); !done) {
      if (std::exchange(last_error, done.error().message) != done.error().message) {
        log::warning("{}", last_error);
      }
    } else if (!std::exchange(last_error, "").empty()) {
      log::info("The scheduler takes our requests again");
    }
    if (!rest_until(next, signals)) {
      return;
    }
  }
}

Status run_controller(const Options& options) {
  Duration interval = 15s;
  bool once = false;
  OptionReader reader(options);
  reader.read("interval", interval, parse_seconds);
  reader.read("once", once, parse_boolean);
  const auto settings = reader.status().and_then([&] { return read_settings(options); });
  if (!settings) {
    return fail(settings.error());
  }
  auto scheduler = open_scheduler(options);
  if (!scheduler) {
    return fail(scheduler.error());
  }
  acting::Controller controller(std::move(*scheduler), *settings);
  if (once) {
    return controller.run_round();
  }
  run_until_stopped(controller, interval);
  return {};
}

}  // namespace

Command controller_command() {
  return {"controller", "Takes nodes with a critical fault out of service, and puts them back when they are repaired",
          kFooter, kFlags, with_options<run_controller>};
}

}  // namespace gpusleuth
