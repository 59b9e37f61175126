#pragma once

// Logs whose lines bear a prefix, or that hold the output of several hosts.

#include <memory>

#include "formats/series/log_parser.hpp"

namespace gpusleuth::series {

// Whether the first lines show a prefix, or a prompt or banner that names a host.
bool is_carried(Head head);

// Reads on from the head to the file's end, to learn whose lines it holds. Each host gets a parser of its own from
// `make`. Null if that knows none.
using ParserMaker = std::unique_ptr<LogParser> (*)(Head head);
std::unique_ptr<LogParser> make_carried_parser(Head head, const LineSource& rest, ParserMaker make);

// A file's first lines, as many as a parser is shown.
class HeadLines {
 public:
  // False once it is full.
  bool add(std::string_view line) {
    constexpr size_t kMostLines = 200;
    constexpr size_t kMostBytes = size_t{1} << 20U;
    const bool has_room = lines_.size() < kMostLines && bytes_ < kMostBytes;
    if (has_room) {
      bytes_ += lines_.emplace_back(line).size();
    }
    return lines_.size() < kMostLines && bytes_ < kMostBytes;
  }

  [[nodiscard]] Head lines() const { return lines_; }

 private:
  std::vector<std::string> lines_;
  size_t bytes_ = 0;
};

}  // namespace gpusleuth::series
