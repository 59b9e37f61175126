// One table, whose first column says what a row is: a node, a finding, or the cost of all, a job, a user, a
// namespace, an account or a label.

#include <fmt/core.h>

#include "base/strings/csv.hpp"
#include "base/text.hpp"
#include "outputs/cost/cost_report.hpp"
#include "outputs/fleet/fleet_report.hpp"

namespace gpusleuth {
namespace {

struct CsvRow {
  std::string_view kind;
  std::string name;
  std::string rank;
  std::string_view status;
  std::string id;
  std::string subject;
  std::string job;
  std::string summary;
  std::string action;
  const CostRow* cost = nullptr;
};

void append(std::string& out, const CsvRow& row, const FleetReport& fleet) {
  std::vector<std::string> cells;
  for (const std::string_view text : std::initializer_list<std::string_view>{
           row.kind, row.name, row.rank, row.status, row.id, row.subject, row.job, row.summary, row.action}) {
    cells.push_back(csv_cell(text));
  }
  CostRow cost{.gpu_hours = kUnknown, .wasted_gpu_hours = kUnknown};
  if (row.cost != nullptr) {
    cost = *row.cost;
  }
  for (const double value :
       {cost.gpu_hours, cost.wasted_gpu_hours, cost.spent, cost.wasted, cost.monthly_spent, cost.monthly_wasted}) {
    std::string& cell = cells.emplace_back();
    if (std::isfinite(value)) {
      cell = fmt::format("{:.4f}", value);
    }
  }
  cells.emplace_back(Origin{fleet.origin}.kind_name());
  out += join(cells, ",") + "\n";
}

}  // namespace

std::string fleet_as_csv(const FleetReport& fleet) {
  std::string out =
      "kind,name,rank,status,id,subject,job,summary,action,gpu_hours,wasted_gpu_hours,spent,wasted,monthly_spent,"
      "monthly_wasted,origin\n";
  for (size_t at = 0; at < fleet.nodes.size(); ++at) {
    const FleetNode& node = fleet.nodes[at];
    const HostReport& host = fleet.report.hosts[at];
    CsvRow row{.kind = "node",
               .name = host.facts.host,
               .rank = std::to_string(at + 1),
               .status = name_of(host.verdict),
               .job = join(node.jobs, "; "),
               .summary = node.reason};
    if (!node.problem.empty() && host.verdict == Verdict::unknown) {
      row.status = "unreachable";
      row.summary = node.problem;
    }
    append(out, row, fleet);
  }
  for (const Finding& finding : fleet.report.findings) {
    append(out,
           {"finding", finding.host, "", name_of(finding.severity), finding.full_id(), finding.subject.to_text(),
            finding.workload, finding.summary, finding.action},
           fleet);
  }
  const auto append_cost = [&](std::string_view kind, const CostRow& row) {
    CsvRow line{.kind = kind, .name = row.name, .status = name_of(row.kind), .cost = &row};
    if (row.costliest) {
      line.id = info(*row.costliest).name;
    }
    append(out, line, fleet);
  };
  if (!fleet.cost.prices.empty()) {
    append_cost("total", fleet.cost);
  }
  for (const CostGroup& group : groups_of(fleet.cost)) {
    if (!is_worth_showing(group)) {
      continue;
    }
    for (const CostRow& row : group.rows) {
      append_cost(group.by, row);
    }
  }
  return out;
}

}  // namespace gpusleuth
