// A saved answer of an inference server's /metrics.

#include "base/text.hpp"
#include "formats/paste/parser_factories.hpp"
#include "formats/serving/server_metrics.hpp"

namespace gpusleuth::paste {
namespace {

class SavedScrapeParser final : public Parser {
 public:
  using Parser::Parser;

  Recognition parse_line(const Line& line) override {
    if (!server_of_series(line.text)) {
      // Python's client and the web framework add series of their own.
      return possible_if(is_one_of(cut(line.text, "_").first, "python process http") &&
                         read_sample(line.text, sample_));
    }
    if (!read_sample(line.text, sample_)) {
      return Recognition::none;
    }
    const std::string_view series = line.text.substr(0, line.text.rfind(' '));
    if (first_series_.empty()) {
      first_series_ = series;
      source_ = line.source;
      first_line_ = line.number;
    } else if (series == first_series_) {
      section().note("it holds several scrapes of a server, and only the last is judged");
      scrape_ = {};
      first_line_ = line.number;
    }
    const double preemptions = scrape_.sum(&EngineScrape::preemptions);
    add_server_sample(sample_, scrape_);
    if (scrape_.sum(&EngineScrape::preemptions) > std::fmax(preemptions, 0)) {
      preemption_line_ = line.evidence();
    }
    return Recognition::certain;
  }

  void finish() override {
    if (!scrape_.kind) {
      return;
    }
    ServerLog log{ServerLog::Origin::saved_scrape, scrape_.kind, source_, scrape_.model, scrape_.settings};
    for (const auto& [name, engine] : scrape_.engines) {
      log.engines[name].emplace_back(engine.to_reading(source_)).from.line = first_line_;
    }
    log.figures = scrape_.present_figures();
    log.figures.first_token = scrape_.first_token.sum_up();
    log.figures.next_token = scrape_.between_tokens().sum_up();
    if (const double preemptions = scrape_.sum(&EngineScrape::preemptions); preemptions > 0) {
      log.preemptions = {preemptions, preemption_line_};
    }
    log.finished_requests = scrape_.finished_requests;
    Facts& facts = section().facts(fmt::format("{}-scrape", name_of(*scrape_.kind)));
    facts.jobs.server_logs.push_back(std::make_shared<const ServerLog>(std::move(log)));
  }

 private:
  ScrapedSample sample_;
  ServerScrape scrape_;
  std::string source_;
  std::string first_series_;  // its name and labels
  size_t first_line_ = 0;     // of the latest scrape
  Evidence preemption_line_;
};

}  // namespace

std::unique_ptr<Parser> make_server_scrape_parser(OutputSection& section) {
  return std::make_unique<SavedScrapeParser>(section);
}

}  // namespace gpusleuth::paste
