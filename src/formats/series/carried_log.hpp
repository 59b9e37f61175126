#pragma once

// "RelayedLine" logs: those whose lines got a prefix from pdsh, srun, kubectl or the like, and those that hold the
// output of several hosts one after another.

#include <memory>

#include "formats/series/log_parser.hpp"

namespace gpusleuth::series {

// Whether the first lines show a prefix, or a prompt or banner that names a host.
bool is_carried(Head head);

// One of the make_*_parser functions of log_parser.hpp.
using ParserMaker = std::unique_ptr<LogParser> (*)(Head head);
// Reads the `rest` of the file to learn which hosts it holds. Returns a parser that strips the prefixes and gives each
// host a parser of its own from `make`, or null if `make` recognises no host's output.
std::unique_ptr<LogParser> make_carried_parser(Head head, const LineSource& rest, ParserMaker make);

// Collects a file's first lines, as many as are used to recognise its format.
class HeadLines {
 public:
  // Returns false once there is no room for more.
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
