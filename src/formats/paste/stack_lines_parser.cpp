// The lines in which `gpusleuth run` has said where a job's ranks stand.

#include "formats/joblog/stack_lines.hpp"
#include "formats/paste/parser_factories.hpp"

namespace gpusleuth::paste {
namespace {

class StackLinesParser final : public Parser {
 public:
  using Parser::Parser;

  Recognition parse_line(const Line& line) override {
    constexpr size_t kMostReports = 65536;
    std::optional<StackReport> report = parse_stack_line(line.text);
    if (!report) {
      return Recognition::none;
    }
    report->from.source = line.source;
    report->from.line = line.number;
    auto& reports = section().facts("gpusleuth-stacks").jobs.stack_reports;
    // Only the latest report on each rank counts, so the oldest can go.
    if (reports.size() >= kMostReports) {
      reports.erase(reports.begin(), reports.begin() + (kMostReports / 2));
    }
    reports.push_back(std::make_shared<const StackReport>(std::move(*report)));
    return Recognition::certain;
  }
};

}  // namespace

std::unique_ptr<Parser> make_stack_lines_parser(OutputSection& section) {
  return std::make_unique<StackLinesParser>(section);
}

}  // namespace gpusleuth::paste
