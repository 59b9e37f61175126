#include "agent/serving/server_watch.hpp"

#include "analysis/serving/served_gpus.hpp"
#include "client/http_client.hpp"
#include "formats/serving/server_metrics.hpp"
#include "outputs/metrics/server_samples.hpp"

namespace gpusleuth {
namespace {

constexpr size_t kMostServers = 64;
// The time between searches for servers: normally, while one does not listen yet, and after the processes have changed.
constexpr Duration kSearchRest = 1min;
constexpr Duration kRestWhileStarting = 10s;
constexpr Duration kRestAfterChange = 900ms;

std::vector<uint32_t> gpu_pids_of(const Frame& frame) {
  std::set<uint32_t> pids;
  for (const Gpu& gpu : frame.gpus) {
    if (gpu.processes) {
      std::ranges::transform(*gpu.processes, std::inserter(pids, pids.end()), &GpuProcess::pid);
    }
  }
  return {pids.begin(), pids.end()};
}

std::string_view how_to_enable_metrics(std::optional<ServerKind> kind) {
  if (!kind) {
    return "SGLang needs --enable-metrics, and vLLM must not have --disable-log-stats";
  }
  if (kind == ServerKind::vllm) {
    return "start it without --disable-log-stats";
  }
  return "start it with --enable-metrics";
}

Result<ServerScrape> fetch_server_scrape(const Url& url, bool is_given, std::optional<ServerKind> kind) {
  // A certificate does not name the address at which we find a server, and we send it no secret.
  HttpClient client(url, {.verify_server = is_given, .timeout = 4s, .largest_reply = size_t{8} << 20U});
  const auto reply = client.get("/metrics");
  if (!reply) {
    return fail(reply.error());
  }
  if (reply->status == 404) {
    return fail("/metrics answers with status 404; {}", how_to_enable_metrics(kind));
  }
  if (reply->status != 200) {
    return fail("/metrics answers with status {}", reply->status);
  }
  ServerScrape scrape = parse_server_scrape(reply->body);
  if (!scrape.kind) {
    return fail("/metrics has no series of vLLM or SGLang; {}", how_to_enable_metrics(kind));
  }
  return scrape;
}

// What its command line says that it is.
std::optional<ServerKind> kind_by_command(const FoundServer& server) {
  if (!server.command) {
    return std::nullopt;
  }
  return server.command->kind;
}

// Adds what the scrape shows to the command line's settings. The scrape has only a few, but with the values in effect.
ServerSettings joined(ServerSettings of_command, const ServerSettings& of_scrape) {
  if (is_known(of_scrape.memory_share)) {
    of_command.memory_share = of_scrape.memory_share;
  }
  of_command.has_small_kv_type = of_command.has_small_kv_type || of_scrape.has_small_kv_type;
  return of_command;
}

}  // namespace

Result<Url> parse_server_url(std::string_view text) {
  if (text.ends_with("/metrics")) {
    text.remove_suffix(std::string_view("/metrics").size());
  }
  if (parse_number<unsigned>(text)) {
    return parse_url(fmt::format("http://127.0.0.1:{}", text));
  }
  std::string with_scheme(text);
  if (!contains(text, "://")) {
    with_scheme.insert(0, "http://");
  }
  return parse_url(with_scheme).map([](Url url) {
    // That is where clients are sent, and /metrics stands beside it.
    if (url.prefix == "/v1") {
      url.prefix.clear();
    }
    return url;
  });
}

ServerWatch::ServerWatch(const SamplingSettings& settings)
    : root_(settings.root),
      finds_servers_(settings.finds_servers),
      reads_metrics_(!settings.for_job),
      prices_(settings.prices),
      period_(std::clamp<Duration>(settings.interval, 1s, 5s) - 100ms) {
  for (const std::string& text : settings.server_urls) {
    if (auto url = parse_server_url(text)) {
      given_.push_back(std::move(*url));
    }
  }
}

std::map<std::string, ServerWatch::Target> ServerWatch::list_targets(const Frame& frame) {
  std::map<std::string, Target> targets;
  std::vector<ServerAddress> addresses;
  for (const Url& url : given_) {
    targets[url.authority() + url.prefix] = {url, true};
    addresses.push_back({url.host, url.port});
  }
  const std::vector<uint32_t> pids = gpu_pids_of(frame);
  const auto found = finder_.answer();
  Duration rest = kSearchRest;
  if (pids != asked_pids_) {
    rest = kRestAfterChange;
  } else if (std::ranges::any_of(*found, [](const FoundServer& server) { return !server.address; })) {
    rest = kRestWhileStarting;
  }
  if (!pids.empty() && finder_.start(rest, [root = root_, pids, by_command = finds_servers_, addresses] {
        return find_servers(root, pids, by_command, addresses);
      })) {
    asked_pids_ = pids;
  }

  for (const FoundServer& server : *found) {
    // Once its processes have gone, its port may be anyone's.
    if (std::ranges::find_first_of(server.gpu_pids, pids) == server.gpu_pids.end() || targets.size() >= kMostServers) {
      continue;
    }
    if (!server.address) {
      targets[fmt::format("pid {}", server.front_pid)].found = server;
      continue;
    }
    const ServerAddress& address = *server.address;
    const auto given =
        std::ranges::find_if(given_, [&](const Url& url) { return address.is_same_as({url.host, url.port}); });
    Url url{server.command && server.command->uses_tls, address.host, address.port};
    if (given != given_.end()) {
      url = *given;
    }
    targets[url.authority() + url.prefix] = {url, given != given_.end(), server};
  }
  return targets;
}

bool ServerWatch::read(const Target& target, Watched& server) const {
  if (!target.url || !reads_metrics_) {
    return false;
  }
  server.task.start(period_, [url = *target.url, is_given = target.is_given, kind = kind_by_command(target.found)] {
    return fetch_server_scrape(url, is_given, kind).map([](ServerScrape scrape) {
      return TimedScrape{std::move(scrape), Clock::now()};
    });
  });
  const std::shared_ptr<const TimedScrape> answer = server.task.answer();
  if (!answer->scrape.kind || std::exchange(server.latest, answer) == answer) {
    return false;
  }
  server.track.add_scrape(answer->scrape, to_seconds(answer->time.time_since_epoch()),
                          target.url->shown() + "/metrics");
  return true;
}

void ServerWatch::describe(const std::string& name, const Target& target, double seconds, Frame& frame) {
  // A busy server may miss a scrape or two.
  constexpr Duration kLongestSilence = 15s;
  Watched& server = servers_[name];
  const bool has_new_scrape = read(target, server);
  std::optional<ServerKind> kind = kind_by_command(target.found);
  if (server.latest) {
    kind = server.latest->scrape.kind;
  }
  ServedGpus gpus;
  if (kind) {
    gpus = mark_served_gpus(frame.gpus, target.found.gpu_pids, name, name_of(*kind), prices_);
    server.track.add_usage(gpus.dollars_per_hour * seconds / 3600, gpus.watts * seconds);
  }

  std::string problem = target.found.problem;
  if (const SourceStatus status = server.task.status();
      status.state == SourceState::down && (!server.latest || Clock::now() - server.latest->time > kLongestSilence)) {
    problem = status.detail;
  }
  if (has_new_scrape || !server.log ||
      std::tie(problem, kind, gpus.names, gpus.workload) !=
          std::tie(server.log->problem, server.log->kind, server.log->gpus, server.log->workload)) {
    ServerLog log = server.track.to_log();
    log.kind = kind;
    log.name = name;
    log.has_answered = server.latest != nullptr;
    log.settings = joined(target.found.command.value_or(ServerCommand()).settings, log.settings);
    log.workload = std::move(gpus.workload);
    log.gpus = std::move(gpus.names);
    log.problem = std::move(problem);
    if (!log.problem.empty()) {
      log.figures = {};
    }
    server.log = std::make_shared<const ServerLog>(std::move(log));
  }
  frame.servers.push_back(server.log);
  add_server_samples(*server.log, frame.samples);
  const ServerTrack::Totals& totals = server.track.totals();
  add_known_sample(frame.samples, Metric::server_tokens, totals.generated_tokens, {name, "generated"});
  add_known_sample(frame.samples, Metric::server_tokens, totals.prompt_tokens, {name, "prompt"});
  add_known_sample(frame.samples, Metric::server_preemptions, totals.preemptions, {name});
  add_known_sample(frame.samples, Metric::server_cost, totals.dollars, {name});
  add_known_sample(frame.samples, Metric::server_energy, totals.joules, {name});
}

void ServerWatch::annotate(Frame& frame) {
  if (!finds_servers_ && given_.empty()) {
    return;
  }
  const double seconds = std::max(to_seconds(frame.tick - last_tick_.value_or(frame.tick)), 0.0);
  last_tick_ = std::max(frame.tick, last_tick_.value_or(frame.tick));
  const std::map<std::string, Target> targets = list_targets(frame);
  std::erase_if(servers_, [&](const auto& entry) { return !targets.contains(entry.first); });
  std::vector<std::string> problems;
  for (const auto& [name, target] : targets) {
    describe(name, target, seconds, frame);
    if (const std::string& problem = frame.servers.back()->problem; !problem.empty()) {
      problems.push_back(fmt::format("{}: {}", name, problem));
    }
  }
  if (!targets.empty()) {
    frame.sources.push_back({"servers", SourceState::up, join(problems, "; ")});
  }
}

bool ServerWatch::is_busy() const {
  return finder_.is_busy() ||
         std::ranges::any_of(servers_, [](const auto& entry) { return entry.second.task.is_busy(); });
}

}  // namespace gpusleuth
