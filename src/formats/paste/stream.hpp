#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "formats/paste/parser.hpp"

namespace gpusleuth::paste {

// Whether NCCL's log has landed in the middle of a test's row, whose rest is then on a later line.
bool is_torn_row(std::string_view text);

// One section's parsers, and which of them is at work.
class Stream {
 public:
  Stream(ParsedFile& parsed, std::string host, std::string command);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  bool skim(const Line& raw) { return active_ != nullptr && active_->skim(raw); }

  // Returns whether the line was understood.
  bool parse_line(const Line& line);

  void finish();

  // Finishes, and goes on with another command's output.
  void restart(std::string command);

 private:
  Claim offer(Line line);

  Section section_;
  std::vector<std::unique_ptr<Parser>> parsers_;
  Parser* active_ = nullptr;
  std::string unfinished_;
};

}  // namespace gpusleuth::paste
