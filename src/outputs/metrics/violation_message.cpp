#include "outputs/metrics/violation_message.hpp"

#include <fmt/core.h>

#include "base/strings/timestamp.hpp"
#include "outputs/reports/report_json.hpp"

namespace gpusleuth {

std::string describe_violation(const Violation& change) {
  const Finding& finding = change.finding;
  const double value = std::round(change.value * 1000) / 1000;
  if (change.holds) {
    return fmt::format("{}: {}, at {}", finding.subject.to_text(), finding.summary, value);
  }
  return fmt::format("{}: it no longer holds that {}, at {}", finding.subject.to_text(), finding.summary, value);
}

std::string violation_as_json(const Violation& change, const std::string& host, const std::string& agent_url) {
  const Finding& finding = change.finding;
  const std::string_view status = change.holds ? "firing" : "resolved";
  const std::string runbook = agent_url + "/runbook#gpuwatchviolation";
  std::string text = fmt::format("[{}] {} {}.", status, host, describe_violation(change));
  if (!finding.workload.empty()) {
    text += fmt::format(" Affected: {}.", finding.workload);
  }
  std::string key = finding.key;
  if (!host.empty()) {
    key = host + "/" + key;
  }
  return compact_json({{"schema", 1},
                       {"status", status},
                       {"key", key},
                       {"severity", name_of(finding.severity)},
                       {"host", host},
                       {"group", change.group},
                       {"gpu", finding.subject.gpu.value_or(0)},
                       {"uuid", finding.subject.uuid},
                       {"workload", finding.workload},
                       {"field", info(change.field).name},
                       {"value", change.value},
                       {"limit", change.limit},
                       {"start", rfc3339(finding.first.value_or(Moment()).time.value_or(change.time))},
                       {"time", rfc3339(change.time)},
                       {"runbook_url", runbook},
                       {"text", fmt::format("{} Runbook: {}", text, runbook)}});
}

}  // namespace gpusleuth
