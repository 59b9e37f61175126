#include "cli/flags/examination_flags.hpp"

#include "base/strings/timestamp.hpp"
#include "cli/flags/option_reader.hpp"

namespace gpusleuth {

Result<double> parse_since(std::string_view text) {
  constexpr double kSecondsPerDay = 86400;
  if (const auto time = parse_timestamp(text)) {
    return *time;
  }
  if (text.ends_with('d')) {
    if (const double days = parse_number<double>(text.substr(0, text.size() - 1)).value_or(0); days > 0) {
      return unix_seconds() - (days * kSecondsPerDay);
    }
  }
  // A bare number could be seconds ago or a Unix time.
  if (const auto ago = parse_seconds(text); ago && !parse_number<double>(text)) {
    return unix_seconds() - to_seconds(*ago);
  }
  return fail("'{}' is neither a duration such as 30m, 2h or 3d, nor a time such as 2025-07-14T08:00", text);
}

Result<Verdict> parse_fail_on(std::string_view text) {
  if (text != "warning" && text != "critical") {
    return fail("'{}' is neither warning nor critical", text);
  }
  if (text == "warning") {
    return Verdict::warning;
  }
  return Verdict::critical;
}

Result<NodeCheckOptions> read_examination(const Options& options) {
  NodeCheckOptions plan{.data_dir = option_text(options, "data-dir"), .python = option_text(options, "python")};
  OptionReader reader(options);
  reader.read("root", plan.root, parse_root);
  reader.read("expect-gpus", plan.expected_gpus, parse_count);
  reader.read("pid", plan.pid, parse_count);
  reader.read("since", plan.since, parse_since);
  reader.read("timeout", plan.timeout, parse_seconds);
  reader.read("agent", plan.agent, parse_host_port);
  plan.hostname = host_name(plan.root);
  return reader.status().map([&] { return plan; });
}

}  // namespace gpusleuth
