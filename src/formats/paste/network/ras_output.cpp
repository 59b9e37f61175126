// Saved answers of NCCL's RAS. formats/collectives has the parsers, and this file stores their reports.

#include "formats/paste/network/ras_output.hpp"

#include "formats/collectives/ras.hpp"
#include "formats/paste/parser_factories.hpp"

namespace gpusleuth::paste {
namespace {

void add_report(OutputSection& section, std::string_view format, RasReport report) {
  Facts& facts = section.facts(format);
  if (report.is_cut) {
    facts.gaps.push_back(Gap::inconclusive(
        Layer::app, fmt::format("RAS's answer in {} is cut off, or lists no communicator", report.source)));
  } else {
    facts.jobs.ras_reports.push_back(std::make_shared<const RasReport>(std::move(report)));
  }
}

class RasParser final : public Parser {
 public:
  using Parser::Parser;

  Recognition parse_line(const Line& line) override {
    if (text_.parse_line(line.text, line.source, line.number)) {
      return Recognition::certain;
    }
    // Its answer to SET FORMAT or TIMEOUT.
    return possible_if(line.text == "OK");
  }

  void finish() override {
    for (RasReport& report : text_.finish()) {
      add_report(section(), "nccl-ras", std::move(report));
    }
  }

 private:
  RasTextParser text_;
};

}  // namespace

std::unique_ptr<Parser> make_ras_parser(OutputSection& section) { return std::make_unique<RasParser>(section); }

bool read_ras_document(OutputSection& section, std::string_view source, size_t line, std::string_view document) {
  if (!is_ras_json(document)) {
    return false;
  }
  Result<RasReport> report = parse_ras_json(source, line, document);
  if (report) {
    add_report(section, "nccl-ras-json", std::move(*report));
  }
  return report.has_value();
}

}  // namespace gpusleuth::paste
