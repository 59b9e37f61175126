#include "acting/controller.hpp"

#include "acting/kubernetes/kubernetes_scheduler.hpp"
#include "acting/slurm/slurm_scheduler.hpp"
#include "agent/workloads/settings.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "cli/flags/option_reader.hpp"
#include "cli/flags/policy_flags.hpp"
#include "cli/flags/prometheus_flags.hpp"
#include "cli/flags/workload_flags.hpp"
#include "cli/serve/stop_signals.hpp"
#include "client/api_server.hpp"

namespace gpusleuth {
namespace {

// clang-format off
constexpr auto kControllerFlags = std::to_array<Flag>({
    {"kubernetes", "", "", "", "Publish the findings as Kubernetes node conditions and Events"},
    {"slurm", "", "", "", "Drain and resume nodes through scontrol. It needs --act or --dry-run"},
    {"act", "", "", "", "Take a node with a critical fault out of service, and put it back when it is repaired"},
    kDryRunFlag,
    {"confirm-after", "", "", "DURATION", "How long a fault must last before the node is taken out of service. Default: 30s"},
    {"return-after", "", "", "DURATION", "The checks must pass for this long before a node returns. Default: 5m"},
    kMaxOutFlag,
    kMaxFaultsFlag,
    kFaultWindowFlag,
    {"interval", "", "", "DURATION", "The time between two rounds of checks. Default: 15s"},
    {"once", "", "", "", "Exit after one round. To act in that round, set --confirm-after and --return-after to 0s"},
    {"agent-port", "", "", "PORT", "The port on which the agents listen. Default: 9400"},
    {"agent-tls", "", "", "", "Connect to the agents over HTTPS"},
    {"agent-tls-name", "", "", "NAME", "The host name to expect in the agents' certificates. Default: each agent's address"},
    kTokenFileFlag,
    kCaFileFlag,
    {"timeout", "", "", "DURATION", "How long to wait for an agent's answer. Default: 5s"},
    {"namespace", "", "", "NAME", "The namespace of the agents' pods. Default: that of the service account"},
    {"pod-selector", "", "", "LABELS", "The label selector for the agents' pods. Default: app.kubernetes.io/name=gpusleuth"},
    {"node-selector", "", "", "LABELS", "Watch only the nodes with these labels, which reduces the load on a large cluster's API server"},
    {"api-server", "", "", "URL", "The Kubernetes API server. Default: that of the cluster in which this pod runs"},
    kServiceAccountFlag,
});
// clang-format on

constexpr std::string_view kControllerFooter = R"(Examples:
  gpusleuth controller --kubernetes              conditions and Events, as the Helm chart runs it
  gpusleuth controller --kubernetes --dry-run    which nodes it would cordon
  gpusleuth controller --kubernetes --act        cordon and uncordon too
  gpusleuth controller --slurm --act             drain and resume, as root or SlurmUser)";

using OpenedScheduler = Result<std::unique_ptr<acting::Scheduler>>;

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
  read_limits(reader, settings.policy);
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

OpenedScheduler open_scheduler(const Options& options, const acting::ControllerSettings& settings) {
  bool is_kubernetes = false;
  bool is_slurm = false;
  OptionReader reader(options);
  reader.read("kubernetes", is_kubernetes, parse_boolean);
  reader.read("slurm", is_slurm, parse_boolean);
  const auto agent = reader.status().and_then([&] { return read_agent_url(options); });
  if (!agent) {
    return fail(agent.error());
  }
  if (is_kubernetes == is_slurm) {
    return fail("controller needs --kubernetes or --slurm, and not both");
  }
  if (is_kubernetes) {
    return open_kubernetes(options, *agent);
  }
  if (!settings.acts && !settings.is_dry_run) {
    return fail("--slurm needs --act or --dry-run, since Slurm has no place to show findings");
  }
  return refuse_without(options, "namespace pod-selector node-selector api-server", "--kubernetes").map([&] {
    return std::unique_ptr<acting::Scheduler>(std::make_unique<acting::SlurmScheduler>(*agent));
  });
}

// Sleeps until `end`. Returns false if SIGTERM or SIGINT arrives first.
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

// Signals are handled only between rounds, so that no action is left half done.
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
      log::info("The scheduler accepts our requests again");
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
  auto scheduler = open_scheduler(options, *settings);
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
          kControllerFooter, kControllerFlags, with_options<run_controller>};
}

}  // namespace gpusleuth
