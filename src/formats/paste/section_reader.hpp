#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "formats/paste/parser.hpp"

namespace gpusleuth::paste {

// Whether a line of NCCL's log has landed in the middle of a row of nccl-tests. The row's rest is on a later line.
bool is_torn_row(std::string_view text);

// Offers the lines of one section to all parsers. The one that last recognised a line with certainty is the active
// parser, and is asked first.
class SectionReader {
 public:
  // The arguments are those of OutputSection.
  SectionReader(ParsedFile& parsed, std::string host, std::string command);
  SectionReader(const SectionReader&) = delete;
  SectionReader& operator=(const SectionReader&) = delete;

  // Returns whether any parser understood the line.
  bool parse_line(const Line& line);

  // Parser::parse_raw_line() of the active parser.
  bool parse_raw_line(const Line& raw) { return active_ != nullptr && active_->parse_raw_line(raw); }

  // Whether the active parser is that of NCCL's log.
  [[nodiscard]] bool is_in_nccl_log() const { return active_ != nullptr && active_ == nccl_log_parser_; }

  // Whether the active parser is that of a server's log.
  [[nodiscard]] bool is_in_server_log() const { return active_ != nullptr && active_ == server_log_parser_; }

  // Gives the line to the active parser alone. Call it only for a line that this parser is certain to recognise.
  void parse_known_line(const Line& line);

  // Makes every parser store what it still holds. Call it once, after the last line.
  void finish();

  // Finishes the section, and starts one for another command on the same host.
  void restart(std::string command);

 private:
  void make_parsers();
  Recognition offer(Line line);
  bool offer_as_wrapped_rest(const Line& line);

  OutputSection section_;
  std::vector<std::unique_ptr<Parser>> parsers_;  // empty until the first line
  Parser* active_ = nullptr;
  Parser* nccl_log_parser_ = nullptr;
  Parser* server_log_parser_ = nullptr;
  std::string uncertain_line_;  // the last line, if no parser recognised it with certainty
};

}  // namespace gpusleuth::paste
