#include "gather/agent_bills.hpp"

#include <filesystem>

#include "base/files.hpp"
#include "base/strings/unicode.hpp"
#include "model/billing/bill_json.hpp"

namespace gpusleuth::gather {
namespace {

// Pipes are not examined, since reading their start would consume it.
bool is_bill_file(const std::string& path) {
  constexpr size_t kEnoughToTell = 256;
  std::error_code error;
  return std::filesystem::is_regular_file(path, error) &&
         starts_like_bill(decode_saved_text(Folder(path).start_of("", kEnoughToTell)));
}

// One that is cut short or empty must not go unnoticed among the others.
bool is_named_like_bill(std::string_view name) { return matches_glob("bill-*.json", name); }

// An agent puts a file aside under such a name when it cannot read it.
bool is_named_like_damaged_bill(std::string_view name) { return matches_glob("*bill-*.json.damaged-*", name); }

}  // namespace

Result<MonthlyBill> fetch_bill(HttpClient& agent) {
  return agent.get("/api/v1/bill").and_then([](const HttpReply& reply) -> Result<MonthlyBill> {
    if (reply.status != 200) {
      return fail("it answers with status {} at /api/v1/bill, so it may be an older release", reply.status);
    }
    return read_bill(reply.body);
  });
}

void add_bill(MonthlyBill& sum, const std::string& node, const Result<MonthlyBill>& bill) {
  if (!bill) {
    sum.missing.push_back(fmt::format("{}: {}", node, bill.error().message));
    return;
  }
  sum.add(*bill);
  for (const std::string& gap : bill->missing) {
    sum.missing.push_back(fmt::format("{}: {}", node, gap));
  }
  for (const std::string& note : bill->notes) {
    sum.notes.push_back(fmt::format("{}: {}", node, note));
  }
}

std::vector<std::string> extract_bill_files(std::vector<std::string>& paths) {
  std::vector<std::string> bills;
  for (std::string& path : std::exchange(paths, {})) {
    const size_t before = bills.size();
    const Folder folder(path);
    for (const std::string& name : folder.list()) {
      if (is_named_like_bill(name) || is_named_like_damaged_bill(name) ||
          (name.ends_with(".json") && is_bill_file(folder.path(name)))) {
        bills.push_back(folder.path(name));
      }
    }
    if (is_named_like_bill(path.substr(path.rfind('/') + 1)) || is_bill_file(path)) {
      bills.push_back(path);
    }
    if (bills.size() == before) {
      paths.push_back(std::move(path));
    }
  }
  return bills;
}

Status add_bill_files(MonthlyBill& sum, const std::vector<std::string>& paths) {
  std::vector<std::pair<Month, MonthBill>> months;
  std::map<Month, std::string> sums;  // for each month, a file that is a fleet's sum, and one that is a node's own
  std::map<Month, std::string> parts;
  for (const std::string& path : paths) {
    if (is_named_like_damaged_bill(path)) {
      sum.missing.push_back(fmt::format("{}: it was put aside as damaged, and its sums are not counted", path));
      continue;
    }
    const auto text = read_file(path, kLargestBill);
    if (!text) {
      return fail(text.error());
    }
    auto bill = read_bill(decode_saved_text(*text));
    if (!bill) {
      return fail_at(path, bill.error());
    }
    for (const auto& [month, figures] : bill->months) {
      if (figures.id.empty()) {
        sums[month] = path;
      } else {
        parts[month] = path;
      }
      if (sums.contains(month) && parts.contains(month)) {
        return fail("{} is a sum of nodes, and may hold {} already. Pass either sums or the nodes' own bills",
                    sums[month], parts[month]);
      }
    }
    std::ranges::move(std::exchange(bill->months, {}), std::back_inserter(months));
    add_bill(sum, path, bill);
  }
  std::ranges::stable_sort(months, std::greater(), [](const auto& entry) { return entry.second.total().gpu_hours; });
  for (const auto& [month, figures] : months) {
    sum.add({.months = {{month, figures}}});
  }
  return {};
}

}  // namespace gpusleuth::gather
