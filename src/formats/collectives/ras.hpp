#pragma once

#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "model/jobs/ras_report.hpp"

// What NCCL's RAS answers to STATUS and VERBOSE STATUS. The layouts are those of NCCL's ras/client_support.cc.
namespace gpusleuth {

// The most kinds of collective whose counts are kept for one communicator. NCCL counts 5.
inline constexpr size_t kMostRasOperations = 16;

// Reads one whole answer, in text or JSON, with or without the "OK" of earlier commands before it. `source` is its name
// in evidence. Fails if it holds no report, as when RAS answers with an error.
Result<RasReport> parse_ras_answer(std::string_view source, std::string_view answer);

// Whether a JSON document looks like RAS's.
bool is_ras_json(std::string_view document);

// Reads an answer in JSON, even with the comma missing that NCCL 2.28 leaves out. All evidence cites `first_line`.
// Fails if the document is damaged.
Result<RasReport> parse_ras_json(std::string_view source, size_t first_line, std::string_view document);

// Reads the text, which may hold several reports or only a part of one, line by line.
class RasTextParser {
 public:
  // `text` has no blanks at either end. Returns whether the line belongs to a report.
  bool parse_line(std::string_view text, std::string_view source, size_t number);

  // Returns the reports that got as far as their table of communicators. Call it once, after the last line.
  std::vector<RasReport> finish();

 private:
  // The part of a report that the last line was in.
  enum class Part : uint8_t { outside, summary, totals, table, faults };
  // What the list under the last heading is about.
  enum class List : uint8_t { none, unresponsive, dead, counts, statuses, errors };

  RasReport& report() { return reports_.back(); }
  RasCommunicator& communicator() { return report().communicators[communicator_]; }

  void begin_report();
  bool parse_heading(std::string_view text);
  bool parse_summary(std::string_view text);
  bool parse_fault(std::string_view text);
  bool parse_rank(std::string_view text);
  RasRankSet* find_set(std::string_view statement);
  [[nodiscard]] Evidence cite(std::string_view text) const;

  std::vector<RasReport> reports_;
  std::string_view source_;
  size_t number_ = 0;
  Part part_ = Part::outside;
  List list_ = List::none;
  std::map<unsigned, unsigned> sizes_;     // of communicators, by their group in the table
  std::map<std::string, size_t> indexes_;  // indexes of communicators in the report, by their label
  size_t communicator_ = 0;                // the index of the one under whose heading the lines stand
  std::string operation_;                  // whose counts are being listed
  std::string statement_;                  // what was last said of several ranks, such as "have status INIT"
};

}  // namespace gpusleuth
