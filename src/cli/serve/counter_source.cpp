#include "cli/serve/counter_source.hpp"

#include <cerrno>

#include "base/files.hpp"

namespace gpusleuth {
namespace {

// These ship inside dcgm-exporter's image, so deployments name them without providing them.
constexpr std::string_view kUpstreamDefault = "/etc/dcgm-exporter/default-counters.csv";
constexpr std::string_view kUpstreamWithProfiling = "/etc/dcgm-exporter/dcp-metrics-included.csv";

}  // namespace

Result<LoadedCounters> load_counters(const std::optional<OptionValue>& collectors, std::span<const Dialect> dialects) {
  const OptionValue chosen =
      collectors.value_or(OptionValue{std::string(kUpstreamDefault), "the default counters file"});
  const std::string& name = chosen.text;
  const std::string& origin = chosen.origin;
  const auto text = read_file(name, kLargestSettingsFile);
  if (text) {
    return parse_counters_csv(*text, name).map([&](CounterList list) {
      return LoadedCounters{std::move(list), {{name, *text}}};
    });
  }
  if (text.error().code == ENOENT && (name == kUpstreamDefault || name == kUpstreamWithProfiling)) {
    LoadedCounters loaded{{default_counters(dialects)}};
    if (collectors) {
      loaded.list.notices.push_back(
          fmt::format("{}: {} does not exist, so the built-in default fields are used", origin, name));
    }
    return loaded;
  }
  if (name.find_first_of("/.") != std::string::npos) {
    return fail_at(origin, text.error());
  }
  auto counters = counters_for_topics(name, dialects);
  if (!counters) {
    return fail("{}: there is no file of that name, and {}", origin, counters.error().message);
  }
  return LoadedCounters{{std::move(*counters)}};
}

}  // namespace gpusleuth
