#include "cli/flags/bill_flags.hpp"

#include "base/log.hpp"
#include "base/strings/timestamp.hpp"
#include "cli/commands/fleet_inputs.hpp"
#include "cli/flags/option_reader.hpp"
#include "gather/agent_bills.hpp"
#include "model/billing/bill_json.hpp"
#include "model/billing/owner.hpp"
#include "model/reports/json_keys.hpp"
#include "outputs/cost/bill_report.hpp"
#include "outputs/page/page.hpp"

namespace gpusleuth {
namespace {

Result<std::vector<std::string>> parse_cost_labels(std::string_view text) {
  static constexpr size_t kMostLabels = 16;
  return parse_list(text).and_then([](std::vector<std::string> labels) -> Result<std::vector<std::string>> {
    if (labels.size() > kMostLabels) {
      return fail("it names {} labels, and at most {} are allowed", labels.size(), kMostLabels);
    }
    std::ranges::transform(labels, labels.begin(), label_trait);
    return labels;
  });
}

// The hour before shows how the jobs stood when the month began.
void choose_span(Options& options, Month month) {
  constexpr double kLeadSeconds = 3600;
  options.try_emplace("since", Options::mapped_type{rfc3339(start_of(month) - kLeadSeconds), "--month"});
  options.try_emplace("until", Options::mapped_type{rfc3339(end_of(month)), "--month"});
}

}  // namespace

Result<std::vector<std::string>> read_cost_labels(const Options& options) {
  std::vector<std::string> labels;
  OptionReader reader(options);
  reader.read("cost-labels", labels, parse_cost_labels);
  return reader.status().map([&] { return labels; });
}

Result<BillRequest> read_bill_request(Invocation& call) {
  BillRequest request;
  OptionReader reader(call.options);
  reader.read("bill", request.is_wanted, parse_boolean);
  reader.read("month", request.month, parse_month);
  request.is_wanted = request.is_wanted || request.month.has_value();
  if (!reader.status() || !request.is_wanted) {
    return reader.status().map([&] { return request; });
  }
  if (call.options.contains("serve") || call.options.contains("records")) {
    return fail(
        "--bill and --month cannot be combined with --serve or --records; with --serve, the page shows the bill");
  }
  if (request.month && *request.month != kUndated && call.options.contains("prometheus")) {
    if (start_of(*request.month) > unix_seconds()) {
      return fail("--month: {} has not begun", month_name(*request.month));
    }
    choose_span(call.options, *request.month);
  }
  request.files = gather::extract_bill_files(call.operands);
  if (request.files.empty() || names_agents(call)) {
    return request;
  }
  if (!call.operands.empty() || call.options.contains("prometheus") || call.options.contains("kafka")) {
    return fail(
        "{} is a saved bill. It can be added to the bills of --agents, but not to readings, since it may already "
        "include them",
        request.files.front());
  }
  request.has_only_files = true;
  return request;
}

Result<int> publish_bill(const BillRequest& request, FleetReport fleet, const ReportOptions& output) {
  if (request.has_only_files && output.has_charts()) {
    return fail("--report: an HTML page needs more than saved bills; write a .csv, .json or .md file");
  }
  const auto bill = std::make_shared<MonthlyBill>();
  if (fleet.cost.months) {
    *bill = *fleet.cost.months;
  }
  if (const Status added = gather::add_bill_files(*bill, request.files); !added) {
    return fail(added.error());
  }
  if (request.month) {
    bill->narrow_to(*request.month);
  }
  fleet.cost.months = bill;
  if (!bill->missing.empty()) {
    log::warning("The bill is incomplete, and lists {} missing. The first is {}",
                 counted(static_cast<double>(bill->missing.size()), "part"), bill->missing.front());
  }
  return publish(output, {[&](const TextStyle& style) { return bill_as_text(*bill, style); },
                          [&] { return print_json(bill_tree(*bill)); }, [&] { return bill_as_markdown(*bill); },
                          [&] { return fleet_as_html(fleet); }, [&] { return bill_as_csv(*bill); }})
      .map([&] { return bill->missing.empty() ? 0 : 1; });
}

}  // namespace gpusleuth
