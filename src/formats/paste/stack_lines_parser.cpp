#include "formats/paste/stack_lines_parser.hpp"

#include "formats/joblog/stack_lines.hpp"

namespace gpusleuth::paste {
namespace {

class StackLinesParser final : public Parser {
 public:
  using Parser::Parser;

  Claim parse_line(const Line& line) override {
    constexpr size_t kMostReports = 65536;
    std::optional<StackReport> report = parse_stack_line(line.text);
    if (!report) {
      return Claim::no;
    }
    report->from.source = line.source;
    report->from.line = line.number;
    auto& reports = section().facts("gpusleuth-stacks").jobs.stack_reports;
    // Only the latest on each rank counts.
    if (reports.size() >= kMostReports) {
      reports.erase(reports.begin(), reports.begin() + (kMostReports / 2));
    }
    reports.push_back(std::make_shared<const StackReport>(std::move(*report)));
    return Claim::yes;
  }
};

}  // namespace

std::unique_ptr<Parser> make_stack_lines_parser(Section& section) {
  return std::make_unique<StackLinesParser>(section);
}

}  // namespace gpusleuth::paste
