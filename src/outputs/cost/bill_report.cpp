#include "outputs/cost/bill_report.hpp"

#include "base/strings/csv.hpp"
#include "model/billing/owner.hpp"
#include "outputs/cost/cost_report.hpp"
#include "outputs/reports/report_phrases.hpp"
#include "outputs/reports/text_page.hpp"

namespace gpusleuth {
namespace {

using Line = std::array<std::string, 5>;

constexpr std::string_view kNoMonths = "No GPU time has been billed.";

// To the cent, however large it is.
std::string money(double amount) {
  if (!is_known(amount)) {
    return "-";
  }
  return fmt::format("${:.2f}", amount);
}

Line line_of(const std::string& name, const CostRow& row) {
  return {printable(name), fmt::format("{:.2f}", row.gpu_hours), money(row.spent), money(row.wasted), money(row.free)};
}

// The heading comes first.
std::vector<Line> lines_of(Month month, const MonthBill& bill, size_t most_names) {
  std::string heading = month_name(month);
  if (month != kUndated) {
    heading += " UTC";
  }
  std::vector<Line> lines{{heading, "GPU-hours", "Spent", "Wasted", "Free"}, line_of("all", bill.total())};
  for (const auto& [group, names] : bill.groups) {
    for (const CostRow& row : first_rows(bill.rows(group), most_names)) {
      lines.push_back(line_of(fmt::format("{} {}", owner_kind_name(group), row.name), row));
    }
  }
  return lines;
}

std::string basis_of(const MonthBill& bill) {
  std::string text = describe_prices_used(bill.prices);
  if (bill.unread_node_hours > 0) {
    text += fmt::format(" {:.2f} node-hours had no readings, and are not billed.", bill.unread_node_hours);
  }
  return text;
}

std::vector<std::pair<std::string_view, std::string>> remarks_on(const MonthlyBill& bill) {
  std::vector<std::pair<std::string_view, std::string>> remarks;
  remarks.reserve(bill.missing.size() + 1 + bill.notes.size());
  for (const std::string& gap : bill.missing) {
    remarks.emplace_back("Missing", gap);
  }
  if (bill.origin != Origin::Kind::live) {
    remarks.emplace_back("Note", "some or all of these readings are replayed or simulated");
  }
  for (const std::string& note : bill.notes) {
    remarks.emplace_back("Note", note);
  }
  return remarks;
}

class BillPage : TextPage {
 public:
  explicit BillPage(const TextStyle& chosen) : TextPage(chosen) {}

  std::string draw(const MonthlyBill& bill) {
    constexpr size_t kBillIndent = 9;
    if (bill.months.empty()) {
      paragraph("", 0, kNoMonths);
    }
    for (const auto& [month, figures] : bill.months) {
      draw_month(month, figures);
    }
    for (const auto& [lead, text] : remarks_on(bill)) {
      const std::string_view colour = lead == "Note" ? kBold : kYellow;
      paragraph(paint(fmt::format("{:{}}", lead, kBillIndent), colour), kBillIndent, text);
    }
    return std::move(out);
  }

 private:
  void draw_month(Month month, const MonthBill& bill) {
    constexpr size_t kWidestName = 44;
    constexpr size_t kMostNames = 20;
    const std::vector<Line> lines = lines_of(month, bill, style.verbose ? SIZE_MAX : kMostNames);
    size_t width = 0;
    for (const Line& line : lines) {
      width = std::max(width, std::min(line[0].size(), kWidestName));
    }
    std::string_view weight = kBold;  // of the heading alone
    for (const Line& line : lines) {
      out += paint(fmt::format("{:{}} {:>12} {:>12} {:>12} {:>12}", line[0], width, line[1], line[2], line[3], line[4]),
                   std::exchange(weight, ""));
      out += '\n';
    }
    paragraph("", 0, basis_of(bill), kFaint);
    out += '\n';
  }
};

}  // namespace

std::string bill_as_text(const MonthlyBill& bill, const TextStyle& style) { return BillPage(style).draw(bill); }

std::string bill_as_markdown(const MonthlyBill& bill) {
  std::string out = "# GPU bill\n";
  if (bill.months.empty()) {
    out += fmt::format("\n{}\n", kNoMonths);
  }
  for (const auto& [month, figures] : bill.months) {
    std::string_view rule = "|---|--:|--:|--:|--:|\n";
    out += '\n';
    for (Line& line : lines_of(month, figures, SIZE_MAX)) {
      std::ranges::transform(line, line.begin(), escape_markdown);
      out += fmt::format("| {} |\n{}", join(line, " | "), std::exchange(rule, ""));
    }
    out += fmt::format("\n{}\n", escape_markdown(basis_of(figures)));
  }
  for (const auto& [lead, text] : remarks_on(bill)) {
    out += fmt::format("\n{}: {}\n", lead, escape_markdown(text));
  }
  return out;
}

std::string bill_as_csv(const MonthlyBill& bill) {
  std::string out = "month_utc,by,name,kind,gpu_hours,wasted_gpu_hours,free_gpu_hours,spent,wasted,free,origin\n";
  const std::string_view origin = Origin{bill.origin}.kind_name();
  const auto append = [&](Month month, std::string_view group, const CostRow& row) {
    out += fmt::format("{},{},{},{},", month_name(month), csv_cell(group), csv_cell(row.name), name_of(row.kind));
    for (const double value :
         {row.gpu_hours, row.wasted_gpu_hours, row.free_gpu_hours, row.spent, row.wasted, row.free}) {
      if (is_known(value)) {
        out += fmt::format("{:.6f}", value);
      }
      out += ',';
    }
    out += fmt::format("{}\n", origin);
  };
  for (const std::string& gap : bill.missing) {
    out += fmt::format(",,{},missing,,,,,,,{}\n", csv_cell(gap), origin);
  }
  for (const auto& [month, figures] : bill.months) {
    append(month, "total", figures.total());
    for (const auto& [group, names] : figures.groups) {
      for (const CostRow& row : figures.rows(group)) {
        append(month, group, row);
      }
    }
  }
  return out;
}

void add_bill_samples(const MonthlyBill& bill, double time, Samples& samples) {
  constexpr size_t kMostNames = 100;
  const Month now = month_of_reading(time);
  for (const auto& [month, figures] : bill.months) {
    if (month != now && month != now - 1) {
      continue;
    }
    const std::string name = month_name(month);
    const auto add_row = [&](std::string_view group, const CostRow& row) {
      for (const auto& [use, amount] :
           {std::pair("working", row.spent - row.wasted - row.free), {"wasted", row.wasted}, {"free", row.free}}) {
        const bool is_of_free = std::string_view(use) == "free";
        if (is_known(amount) && (row.kind == CostRow::Kind::total || is_of_free == (row.kind == CostRow::Kind::free))) {
          add(samples, Metric::bill_dollars, std::round(std::max(amount, 0.0) * 1e6) / 1e6, name, group, row.name, use);
        }
      }
    };
    add_row("total", figures.total());
    for (const auto& [group, names] : figures.groups) {
      if (group == traits::kUser) {
        continue;
      }
      for (const CostRow& row : first_rows(figures.rows(group), kMostNames)) {
        add_row(group, row);
      }
    }
  }
}

}  // namespace gpusleuth
