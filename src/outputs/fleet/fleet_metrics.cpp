#include <algorithm>
#include <set>

#include "outputs/cost/cost_report.hpp"
#include "outputs/fleet/fleet_report.hpp"
#include "outputs/metrics/gpu_labels.hpp"

namespace gpusleuth {
namespace {

// Adds the series about nodes and findings, which are left out while the input is down.
void add_present(const FleetReport& fleet, Samples& samples) {
  for (const Verdict verdict : {Verdict::healthy, Verdict::warning, Verdict::critical, Verdict::unknown}) {
    add(samples, Metric::fleet_nodes, std::ranges::count(fleet.report.hosts, verdict, &HostReport::verdict),
        name_of(verdict));
  }
  for (size_t at = 0; at < fleet.nodes.size(); ++at) {
    const HostReport& host = fleet.report.hosts[at];
    add(samples, Metric::fleet_node_reachable, fleet.nodes[at].problem.empty() ? 1 : 0, host.facts.host);
    if (host.verdict != Verdict::healthy) {
      add(samples, Metric::fleet_node_rank, at + 1, host.facts.host, name_of(host.verdict));
    }
  }
  std::set<std::vector<std::string>> series;
  for (const Finding& finding : fleet.report.findings) {
    if (finding.ended.empty()) {
      std::string code;
      if (finding.code) {
        code = std::to_string(*finding.code);
      }
      series.insert({finding.host, std::string(info(finding.id).name), std::string(name_of(finding.severity)),
                     finding.subject.label(), code, finding.workload});
    }
  }
  for (const std::vector<std::string>& labels : series) {
    samples.push_back({Metric::fleet_finding, 1, labels});
  }
}

}  // namespace

std::string fleet_as_metrics(const FleetReport& fleet, bool names_users) {
  Samples samples;
  add(samples, Metric::fleet_input_up, fleet.outage.empty() ? 1 : 0);
  if (is_known(fleet.end)) {
    add(samples, Metric::fleet_time, fleet.end);
  }
  if (fleet.origin != Origin::Kind::live) {
    add(samples, Metric::replay_info, 1, Origin{fleet.origin}.kind_name());
  }
  if (fleet.outage.empty()) {
    add_present(fleet, samples);
  }
  for (const CostGroup& group : groups_of(fleet.cost)) {
    for (const CostRow& row : group.rows) {
      // The row of the others leaps when a job joins it, which a query would take for spending.
      if (!is_known(row.spent) || row.kind == CostRow::Kind::others || (!names_users && group.by == "user")) {
        continue;
      }
      if (row.kind == CostRow::Kind::free) {
        add(samples, Metric::fleet_cost, std::round(row.free * 1e8) / 1e8, group.by, row.name, "free");
      } else {
        add(samples, Metric::fleet_cost, std::round((row.spent - row.wasted) * 1e8) / 1e8, group.by, row.name,
            "working");
        add(samples, Metric::fleet_cost, std::round(row.wasted * 1e8) / 1e8, group.by, row.name, "wasted");
      }
    }
  }
  std::ranges::stable_sort(samples, {}, &Sample::metric);
  std::string out;
  for (size_t at = 0; at < samples.size(); ++at) {
    append_sample(out, samples[at], "", at == 0 || samples[at - 1].metric != samples[at].metric);
  }
  return out;
}

}  // namespace gpusleuth
