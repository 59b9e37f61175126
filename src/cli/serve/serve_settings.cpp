#include "cli/serve/serve_settings.hpp"

#include <algorithm>

#include "agent/publishing/webhooks.hpp"
#include "agent/serving/server_watch.hpp"
#include "base/files.hpp"
#include "cli/flags/option_reader.hpp"
#include "cli/flags/workload_flags.hpp"
#include "cli/serve/counter_source.hpp"
#include "cli/serve/serve_flags.hpp"
#include "cli/serve/server_endpoint.hpp"

namespace gpusleuth {
namespace {

Result<Duration> parse_milliseconds(std::string_view text) { return parse_duration(text, 1ms); }

Result<Duration> parse_interval(std::string_view text) {
  auto interval = parse_milliseconds(text);
  if (interval && *interval < kShortestInterval) {
    return fail("'{}' is below the shortest interval of 100 ms; a bare number counts milliseconds", text);
  }
  return interval;
}

Result<std::vector<std::string>> parse_cgroups(std::string_view text) {
  std::vector<std::string> paths;
  for (std::string_view path : split(text, ',')) {
    if (path.starts_with("/sys/fs/cgroup")) {
      path = cut(path, "/sys/fs/cgroup").second;
    }
    if (contains(path, "..")) {
      return fail("'{}' must be a path as /proc/PID/cgroup shows it", path);
    }
    if (path.starts_with('/')) {
      path.remove_prefix(1);
    }
    const std::string normal = Folder(fmt::format("/{}", path)).path();
    if (std::ranges::count(paths, normal) == 0) {
      paths.push_back(normal);
    }
  }
  return paths;
}

Result<std::vector<std::string>> parse_servers(std::string_view text) {
  auto addresses = parse_list(text);
  for (const std::string& address : addresses.value_or(std::vector<std::string>())) {
    if (const Result<Url> url = parse_server_url(address); !url) {
      return fail(url.error());
    }
  }
  return addresses;
}

Result<log::Format> parse_log_format(std::string_view text) {
  if (text != "text" && text != "json") {
    return fail("'{}' is neither text nor json", text);
  }
  if (text == "json") {
    return log::Format::json;
  }
  return log::Format::text;
}

// Handles the flags of dcgm-exporter that we do not implement: an ignored one gives a notice, and a refused one an
// error.
Status check_foreign_flags(ServeSettings& settings) {
  for (const Flag& flag : serve_flags()) {
    const auto found = settings.options.find(flag.name);
    if (flag.use == Flag::Use::works || found == settings.options.end()) {
      continue;
    }
    const auto& [text, origin] = found->second;
    Result<bool> asked = !text.empty() && text != flag.neutral;
    if (flag.is_switch() && !text.empty()) {
      asked = parse_boolean(text);
    }
    if (!asked) {
      return fail_at(origin, asked.error());
    }
    if (*asked && flag.use == Flag::Use::refused) {
      return fail("{} asks for {}, which this release does not support; remove it to run without", origin, flag.help);
    }
    if (*asked) {
      settings.notices.push_back(fmt::format("{} has no effect: {}", origin, flag.help));
    }
  }
  return {};
}

Result<double> parse_amount(std::string_view text, double unit) {
  const double number = parse_number<double>(text).value_or(-1);
  if (number >= 0) {
    return Result<double>(number * unit);
  }
  return fail("'{}' is not a number of 0 or more", text);
}

Result<double> parse_speed(std::string_view text) {
  if (text == "max") {
    return INFINITY;
  }
  const double speed = parse_number<double>(text.substr(0, text.find('x'))).value_or(0);
  if (speed >= 0.01) {
    return Result<double>(speed);
  }
  return fail("'{}' is neither a factor such as 60 nor max", text);
}

Status read_playback(ServeSettings& settings) {
  Playback playback{option_text(settings.options, "replay"), option_text(settings.options, "replay-host")};
  bool demo = false;
  OptionReader reader(settings.options);
  reader.read("demo", demo, parse_boolean);
  reader.read("replay-speed", playback.speed, parse_speed);
  if (!reader.status()) {
    return reader.status();
  }
  if (!demo && playback.file.empty()) {
    if (playback.speed || !playback.host.empty()) {
      return fail("--replay-speed and --replay-host go with --replay");
    }
    return Status();
  }
  if (settings.sampling.once || (demo && !playback.file.empty())) {
    return fail("--once, --demo and --replay exclude each other");
  }
  if (demo && playback.speed > 1000) {
    return fail("--replay-speed: the demo never ends, so its speed can be at most 1000");
  }
  settings.playback = std::move(playback);
  return {};
}

Status check_webhooks(ServeSettings& settings) {
  for (const WatchGroup& group : settings.sampling.groups) {
    if (group.webhook.empty()) {
      continue;
    }
    if (const Status valid = check_webhook(group.webhook); !valid) {
      return fail_at(group.origin + ": webhook", valid.error());
    }
  }
  return {};
}

Status read_options(ServeSettings& settings) {
  OptionReader reader(settings.options);
  SamplingSettings& sampling = settings.sampling;
  reader.read("root", sampling.root, parse_root);
  reader.read("collect-interval", sampling.interval, parse_interval);
  reader.read("hang-timeout", sampling.hang_timeout, parse_seconds);
  reader.read("cpu-budget", sampling.cpu_budget, parse_percent);
  reader.read("dcgmi-profiling", sampling.dcgmi_profiling, parse_boolean);
  reader.read("cgroup", sampling.cgroups, parse_cgroups);
  reader.read("xid-count-window-size", sampling.xid_window, parse_milliseconds);
  reader.read("clock-events-count-window-size", sampling.clock_events_window, parse_milliseconds);
  reader.read("expect-gpus", sampling.expected_gpus, parse_count);
  reader.read("ignore", sampling.ignored, doctor::parse_ignore_rules);
  sampling.data_dir = option_text(settings.options, "data-dir");
  reader.read("history-size", sampling.history_bytes,
              [](std::string_view text) { return parse_amount(text, kBytesPerMib); });
  reader.read("history-days", sampling.history_seconds,
              [](std::string_view text) { return parse_amount(text, 86400); });
  reader.read("price", sampling.prices, parse_prices);
  reader.read("server", sampling.server_urls, parse_servers);
  reader.read("find-servers", sampling.finds_servers, parse_boolean);
  bool no_saved_bill = false;
  reader.read("no-saved-bill", no_saved_bill, parse_boolean);
  sampling.keeps_bill = !no_saved_bill;
  reader.read("once", sampling.once, parse_boolean);

  ScrapeSettings& scrape = settings.scrape;
  bool no_hostname = false;
  reader.read("no-hostname", no_hostname, parse_boolean);
  reader.read("dialect", scrape.dialects, parse_dialects);
  reader.read("devices", scrape.devices, DeviceSelector::parse);
  reader.read("use-old-namespace", scrape.old_namespace, parse_boolean);
  reader.read("replace-blanks-in-model-name", scrape.dashes_in_model_name, parse_boolean);
  if (!no_hostname) {
    sampling.hostname = host_name(sampling.root);
  }
  scrape.hostname = sampling.hostname;

  reader.read("address", settings.address, parse_host_port);
  reader.read("web-systemd-socket", settings.systemd_socket, parse_boolean);
  reader.read("web-read-timeout", settings.timeouts.read, parse_seconds);
  reader.read("web-write-timeout", settings.timeouts.write, parse_seconds);
  reader.read("page", settings.page, parse_page_access);
  reader.read("log-format", settings.log_format, parse_log_format);
  reader.read("debug", settings.debug, parse_boolean);
  return reader.status();
}

Status read_config_file(ServeSettings& settings) {
  const std::string file = option_text(settings.options, "config-file");
  if (file.empty()) {
    return {};
  }
  const auto text = read_file(file, kLargestSettingsFile);
  if (!text) {
    return fail_at(settings.options.at("config-file").origin, text.error());
  }
  return parse_exporter_config(*text, file).map([&](ExporterConfig config) {
    settings.options.merge(config.options);
    settings.scrape.counters = std::move(config.fields.counters);
    settings.notices = std::move(config.fields.notices);
    settings.sampling.groups = std::move(config.groups);
    settings.files.emplace(file, *text);
  });
}

Status read_counters(ServeSettings& settings) {
  ScrapeSettings& scrape = settings.scrape;
  std::optional<OptionValue> collectors;
  if (!option_text(settings.options, "collectors").empty()) {
    collectors = settings.options.at("collectors");
  }
  if (collectors || scrape.counters.empty()) {
    auto loaded = load_counters(collectors, scrape.dialects);
    if (!loaded) {
      return fail(loaded.error());
    }
    scrape.counters = std::move(loaded->list.counters);
    std::ranges::move(loaded->list.notices, std::back_inserter(settings.notices));
    settings.files.merge(loaded->files);
  }
  if (scrape.dialects.size() > 1) {
    add_dialect_names(scrape.counters, scrape.dialects);
  }
  return {};
}

}  // namespace

Result<ServeSettings> resolve_serve_settings(const Options& given) {
  ServeSettings settings{.options = given};
  for (const auto step : {read_config_file, check_webhooks, check_foreign_flags, read_options, read_workload_options,
                          read_playback, read_counters}) {
    if (const Status status = step(settings); !status) {
      return fail(status.error());
    }
  }
  return settings;
}

}  // namespace gpusleuth
