#include "cli/commands/fleet_inputs.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/strings/unicode.hpp"
#include "cli/flags/examination_flags.hpp"
#include "cli/flags/kafka_flags.hpp"
#include "cli/flags/option_reader.hpp"
#include "cli/flags/prometheus_flags.hpp"
#include "formats/settings/host_list.hpp"
#include "formats/settings/settings_text.hpp"

namespace gpusleuth {
namespace {

using Opened = Result<std::unique_ptr<gather::Gatherer>>;

// A bare name could be a mistyped file, so only --agents takes one.
bool is_address(const std::string& operand) {
  return !Folder(operand).exists() &&
         (contains(operand, "://") ||
          (parse_number<uint16_t>(operand.substr(operand.rfind(':') + 1)) && contains(operand, ":")));
}

Result<std::vector<Url>> parse_agents(std::string_view text) {
  return expand_host_list(text).and_then([](const std::vector<std::string>& names) -> Result<std::vector<Url>> {
    std::vector<Url> urls;
    for (const std::string& name : names) {
      auto url = parse_agent_url(name);
      if (!url) {
        return fail_at(fmt::format("agent {}", urls.size() + 1), url.error());
      }
      urls.push_back(std::move(*url));
    }
    if (urls.empty()) {
      return fail("the list of agents is empty");
    }
    return Result<std::vector<Url>>(std::move(urls));
  });
}

Opened open_agents(const Invocation& call, bool serves, fleet::FleetState& seen) {
  constexpr size_t kLargestList = size_t{16} << 20U;
  Result<std::string> listed;
  if (const std::string file = option_text(call.options, "agents-file"); !file.empty()) {
    listed = read_file(file == "-" ? "/dev/stdin" : file, kLargestList);
  }
  const auto urls = listed.and_then([&](const std::string& text) {
    return parse_agents(
        fmt::format("{}\n{}\n{}", option_text(call.options, "agents"), join(call.operands, "\n"), settings_text(text)));
  });
  if (!urls) {
    return fail(urls.error());
  }
  const auto http = read_http_settings(call.options);
  if (!http) {
    return fail(http.error());
  }
  const auto labels = read_chosen_labels(call.options);
  if (!labels) {
    return fail(labels.error());
  }
  gather::AgentSettings settings{*urls, *http, *labels, 5s};
  settings.http.timeout = 5s;
  const auto is_given = [&](const char* flag) { return call.options.contains(flag); };
  const bool only_bills = is_given("bill") || is_given("month");
  settings.reads_bills = only_bills || serves || is_given("json") || is_given("report");
  if (serves || (only_bills && !is_given("report"))) {
    settings.first_duration = 0s;
  }
  OptionReader reader(call.options);
  reader.read("duration", settings.first_duration, parse_seconds);
  reader.read("timeout", settings.http.timeout, parse_seconds);
  return reader.status().map([&] { return gather::from_agents(std::move(settings), seen); });
}

Opened open_kafka_input(const Options& options, bool serves, fleet::FleetState& seen) {
  gather::KafkaInputSettings settings{.since = unix_seconds() - 900, .keeps_running = serves};
  bool prints = false;
  OptionReader reader(options);
  reader.read("since", settings.since, parse_since);
  reader.read("without-flink", settings.reads_frames, parse_boolean);
  reader.read("records", prints, parse_boolean);
  if (prints) {
    settings.on_record = [](std::string_view record) { (void)write_standard_output(printable(record) + "\n"); };
  }
  const std::string_view topic = settings.reads_frames ? kFramesTopic : kFindingsTopic;
  return reader.status().and_then([&] { return read_kafka_settings(options, topic); }).map([&](KafkaSettings kafka) {
    settings.kafka = std::move(kafka);
    return gather::from_kafka(std::move(settings), seen);
  });
}

Opened open_files(const Invocation& call, fleet::FleetState& seen) {
  gather::FileSettings settings{call.operands};
  OptionReader reader(call.options);
  reader.read("since", settings.since, parse_since);
  reader.read("until", settings.until, parse_since);
  return reader.status().map([&] { return gather::from_files(std::move(settings), seen); });
}

}  // namespace

bool names_agents(const Invocation& call) {
  return call.options.contains("agents") || call.options.contains("agents-file") ||
         std::ranges::any_of(call.operands, is_address);
}

bool is_watched(const Invocation& call, bool serves) {
  return names_agents(call) || call.options.contains("kafka") || (serves && call.options.contains("prometheus"));
}

Opened open_fleet_input(const Invocation& call, bool serves, fleet::FleetState& seen, ProgressLine& progress) {
  const Options& options = call.options;
  const bool agents = names_agents(call);
  const bool prometheus = options.contains("prometheus");
  const bool kafka = options.contains("kafka");
  const bool files = !std::ranges::all_of(call.operands, is_address);
  if (std::ranges::count(std::array{agents, prometheus, kafka, files}, true) != 1) {
    return fail("fleet takes one of: --agents n[1-8], --prometheus URL, --kafka BROKERS, or files and folders");
  }
  for (const auto& [holds, flags, lacking] :
       std::initializer_list<std::tuple<bool, std::string_view, std::string_view>>{
           {prometheus, "select step host-label", "--prometheus"},
           {agents || prometheus, "job-label cost-labels token-file header ca-file", "--agents or --prometheus"},
           {agents, "duration timeout", "--agents"},
           {!agents, "since", "--prometheus, --kafka or files"},
           {files || (prometheus && !serves), "until", "files, or --prometheus without --serve"},
           {kafka, "kafka-topic kafka-option kafka-config without-flink records", "--kafka"},
           {serves, "address interval page web-config-file", "--serve"},
           {!serves, "json csv report records", "a one-time report, not with --serve"}}) {
    if (holds) {
      continue;
    }
    if (const Status fits = refuse_without(options, flags, lacking); !fits) {
      return fail(fits.error());
    }
  }
  if (prometheus) {
    return read_prometheus_settings(options).map([&](gather::PrometheusSettings settings) {
      settings.on_progress = [&progress, serves](double share) {
        if (!serves) {
          progress.show(share);
        }
      };
      return gather::from_prometheus(std::move(settings), seen);
    });
  }
  if (agents) {
    return open_agents(call, serves, seen);
  }
  if (kafka) {
    return open_kafka_input(options, serves, seen);
  }
  return open_files(call, seen);
}

}  // namespace gpusleuth
