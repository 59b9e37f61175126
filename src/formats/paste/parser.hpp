#pragma once

// The interface between Reader and the parsers of saved output. Reader cuts a file into sections, one for each command
// and host, and offers each line of a section to all parsers. A parser recognises its own lines by their content.

#include <fmt/core.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "model/reports/report.hpp"

namespace gpusleuth::paste {

// One line, as a parser sees it.
struct Line {
  // It is never empty, and is valid only during the call. Colours, secrets, the prefixes of tools such as srun and the
  // blanks at both ends have been removed.
  std::string_view text;
  std::string_view source;  // the file's name, which is valid as long as the parser lives
  size_t number = 0;        // from 1
  size_t indent = 0;        // how many blanks were removed from its start
  bool continues = false;   // whether this parser was the last to recognise a line with certainty

  // Quotes the start of the line, with each run of blanks made one.
  [[nodiscard]] Evidence evidence() const;
};

// Everything that was read from one file.
struct ParsedFile {
  Input input;
  std::map<std::string, Facts> hosts;  // by the host's name, which is "" for lines that name none
  std::optional<double> since;         // in Unix seconds; events before this time are left out
  double now = 0;                      // in Unix seconds; it gives a year to the dates that have none

  // The hosts on which the collective tests of hosts[""] say that they ran, by each test's index.
  std::map<size_t, std::string> tested_hosts;
};

// The output of one command on one host, or the whole of a file that shows no commands. Parsers store what they find
// through it.
class OutputSection {
 public:
  // `parsed` must outlive the section. `host` and `command` are empty if the file does not show them.
  OutputSection(ParsedFile& parsed, std::string host, std::string command)
      : file_(parsed), host_(std::move(host)), command_(std::move(command)) {}

  // Returns the facts of the section's host, or those of `host` for a line that names its own. It also lists `format`
  // among the file's formats, so call it only for a line that certainly has that format.
  Facts& facts(std::string_view format, std::string_view host = {});

  // Adds a remark on the file to the report. Repeats are dropped, and so are all remarks after the first 16.
  void note(std::string text);

  // `host` is the one on which all ranks of the test ran, or empty if they ran on several.
  void add_collective_test(std::string_view format, CollectiveTest test, std::string_view host);

  [[nodiscard]] const ParsedFile& file() const { return file_; }

  // The command line that printed the section. It is empty if no prompt showed it.
  [[nodiscard]] const std::string& command() const { return command_; }
  void set_command(std::string command) { command_ = std::move(command); }

 private:
  ParsedFile& file_;
  std::string host_;
  std::string command_;
};

// How sure a parser is that a line is its own. A later value outranks an earlier one.
enum class Recognition : uint8_t {
  none,
  possible,  // it may be a heading or filler of this format; it counts as understood, but other parsers get it too
  certain,   // no other parser gets the line, and this parser is the first to get the next one
};

constexpr Recognition possible_if(bool condition) { return condition ? Recognition::possible : Recognition::none; }
constexpr Recognition certain_if(bool condition) { return condition ? Recognition::certain : Recognition::none; }

// Reads one format in one section. A parser never fails: it leaves a line that it cannot read to the others, and
// reports damage with OutputSection::note(). parser_factories.hpp lists all parsers.
class Parser {
 public:
  // `section` must outlive the parser. `format` is the name that reports give the format. A parser of several formats
  // leaves it out, and names one in each call of OutputSection::facts().
  explicit Parser(OutputSection& section, std::string_view format = {}) : section_(section), format_name_(format) {}
  virtual ~Parser() = default;

  // A line may be offered a second time, joined with the next one, in case a terminal has wrapped it.
  virtual Recognition parse_line(const Line& line) = 0;

  // Offers a line that no parser recognised as the rest of this parser's last line. Returns whether it was accepted.
  virtual bool extend(std::string_view /*rest*/) { return false; }

  // A fast path for long logs. The parser that recognised the last line gets the next one exactly as it stands in the
  // file, so it may be empty or hold colours and secrets. If this returns true, nothing else sees the line.
  virtual bool parse_raw_line(const Line& /*raw*/) { return false; }

  // Called at the end of the section, to store what the parser still holds.
  virtual void finish() {}

 protected:
  OutputSection& section() { return section_; }

  // OutputSection::facts() for this parser's format.
  Facts& host_facts(std::string_view host = {}) { return section_.facts(format_name_, host); }

 private:
  OutputSection& section_;
  std::string_view format_name_;
};

// A copy of a log's line, which a parser holds back until it knows whether the next line is its wrapped rest.
class PendingLine {
 public:
  // Replaces the line that was held. The source and the number are taken from `line`.
  void hold(std::string_view text, const Line& line);

  // Appends `rest`. Returns false if nothing is held, or if the line is too short or too long to have been wrapped.
  bool extend(std::string_view rest);

  void clear() { joined_.clear(); }
  [[nodiscard]] bool empty() const { return joined_.empty(); }

  // The pieces, joined with nothing between them. Its text is valid until this object changes.
  [[nodiscard]] Line line() const { return {joined_, source_, number_}; }

  // The pieces with a blank between them, since a wrap may have swallowed one. It is empty if there is only one piece.
  [[nodiscard]] const std::string& spaced() const { return spaced_; }

 private:
  std::string joined_;
  std::string spaced_;
  std::string_view source_;
  size_t number_ = 0;
  size_t last_piece_size_ = 0;
};

}  // namespace gpusleuth::paste
