#include <algorithm>

#include "base/strings/pattern.hpp"
#include "base/strings/secrets.hpp"
#include "formats/collectives/ras.hpp"
#include "model/jobs/flight_record.hpp"

namespace gpusleuth {
namespace {

// Drops a rank or a size that no job can have. A bug in NCCL 2.27 makes it print some in the billions.
std::optional<unsigned> within_job(std::optional<unsigned> number) {
  if (number < kMostJobRanks) {
    return number;
  }
  return std::nullopt;
}

}  // namespace

bool RasTextParser::parse_line(std::string_view text, std::string_view source, size_t number) {
  source_ = source;
  number_ = number;
  if (parse_heading(text)) {
    return true;
  }
  if (part_ == Part::outside) {
    return false;
  }
  return parse_summary(text) || (list_ != List::none && parse_rank(text)) || parse_fault(text);
}

std::vector<RasReport> RasTextParser::finish() {
  if (part_ == Part::summary || part_ == Part::totals) {
    reports_.pop_back();
  }
  part_ = Part::outside;
  return std::move(reports_);
}

void RasTextParser::begin_report() {
  reports_ = finish();
  reports_.push_back({.source = std::string(source_)});
  part_ = Part::summary;
  list_ = List::none;
  sizes_.clear();
  indexes_.clear();
}

// The lines that only RAS prints. People paste a report from any of them on.
bool RasTextParser::parse_heading(std::string_view text) {
  static const Pattern version(R"(^NCCL version \S+ compiled with (?:CUDA|ROCm|HIP) )");
  static const Pattern of_communicator(R"(^#(\d+)-\d+ \(0*([0-9a-f]+)\) (?:MISMATCH|INCOMPLETE|ERROR)$)");
  static const Pattern lost(
      R"(^(?:Missing communicator data from \d+ job proc|\d+ job process\w* \w+ considered (dead)))");
  if (text.starts_with("NCCL version ") && version.find(text)) {
    begin_report();
    return true;
  }
  static const Pattern table_head(R"(^Group +Comms +Nodes +Ranks)");
  if (text.starts_with("Communicators... (") ||
      (part_ != Part::table && text.starts_with("Group ") && table_head.find(text))) {
    if (part_ != Part::summary && part_ != Part::totals) {
      begin_report();
    }
    part_ = Part::table;
    report().is_cut = true;
    return true;
  }
  const Match heading = of_communicator.find_with_hint(text, "#");
  const Match losses = lost.find_with_hint(text, " job proc");
  if (!heading && !losses) {
    return false;
  }
  if (part_ == Part::outside) {
    begin_report();
  }
  part_ = Part::faults;
  report().is_cut = false;
  if (losses) {
    list_ = losses[1].empty() ? List::unresponsive : List::dead;
    report().lost_counts.push_back(cite(text));
    return true;
  }
  const auto [place, is_new] = indexes_.try_emplace(std::string(cut(text, ")").first), report().communicators.size());
  if (is_new) {
    report().communicators.push_back({.hash = heading.text(2), .size = sizes_[heading.whole(1).value_or(0)]});
  }
  communicator_ = place->second;
  list_ = text.ends_with("ERROR") ? List::errors : List::statuses;
  statement_.clear();
  return true;
}

bool RasTextParser::parse_summary(std::string_view text) {
  static const Pattern filler(
      R"(^(?:CUDA runtime version \d+, driver|Job summary$|(?:Nodes +)?Processes +GPUs|Nodes +Processes$|per (?:node|process)|)"
      R"(The outlier nodes?:|Node \S+ running process|Group +Comms +Nodes|# +in group|No communicator data collected|)"
      R"((?:Errors|Warnings|INCOMPLETE|DEAD|TIMEOUT|=+)$|Encountered \d+ communication timeout|\[could not find inform))");
  static const Pattern numbers(R"(^(?:\d+ +){1,4}(\d+)$)");
  static const Pattern row(R"(^(\d+) +\d+ +\d+ +[\d-]+ +(\d+) +(\d+) +[A-Z,]+ +[A-Z,]+$)");
  if (part_ == Part::table) {
    if (const Match match = row.find(text)) {
      report().is_cut = !text.ends_with(" OK") || (report().is_cut && !sizes_.empty());
      sizes_[match.whole(1).value_or(0)] = within_job(match.whole(2)).value_or(0);
      // A paste may lack the summary.
      report().gpus = std::max(report().gpus, within_job(match.whole(3)).value_or(0));
      return true;
    }
  } else if (part_ != Part::faults) {
    if (text.starts_with("(total)")) {
      part_ = Part::totals;
      return true;
    }
    if (const Match match = numbers.find(text)) {
      if (part_ == Part::totals) {
        report().gpus = within_job(match.whole(1)).value_or(0);
      }
      return true;
    }
  }
  return filler.find(text).found;
}

bool RasTextParser::parse_fault(std::string_view text) {
  static const Pattern process(R"(^Process (\d+) on node (\S+) managing GPUs? ?(\d*))");
  static const Pattern differ(R"(^Communicator ranks have different (?:(\w{1,32}) operation counts|status))");
  static const Pattern several(R"(^(\d+) ranks (have .*|reported .*))");
  static const Pattern filler(R"(^(?:Missing communicator data from \d+ rank|The (?:missing|unknown) ranks?: ))");
  if (list_ == List::unresponsive || list_ == List::dead) {
    const Match match = process.find(text);
    if (match) {
      report().lost.push_back(
          {{mask_secrets(match[2]), match.whole(1).value_or(0), match.whole(3)}, list_ == List::dead, cite(text)});
    }
    return match.found;
  }
  if (list_ == List::none) {
    return false;
  }
  if (const Match match = differ.find(text)) {
    operation_ = match.text(1);
    list_ = operation_.empty() ? List::statuses : List::counts;
    statement_.clear();
    return true;
  }
  if (const Match match = several.find(text)) {
    statement_ = match.text(2);
    if (list_ == List::errors) {
      communicator().errors.push_back(cite(text));
    } else if (RasRankSet* set = find_set(statement_)) {
      *set = {.size = within_job(match.whole(1)).value_or(0), .from = cite(text)};
    }
    return true;
  }
  // NCCL 2.24 does not say whose process it is.
  if (const auto rank = within_job(parse_number<unsigned>(cut(text, "The missing rank: ").second));
      rank && report().lost.size() == 1) {
    communicator().processes[*rank] = report().lost.front().process;
  }
  return text.starts_with("Initialization error") || text.starts_with("Asynchronous error") || filler.find(text);
}

// A rank's line says itself what holds of it, or else follows a line that says it of several.
bool RasTextParser::parse_rank(std::string_view text) {
  static const Pattern rank_line(
      R"(^Rank (-?\d+)(?: ((?:has|reported) [\w ]+?))?(?: -- (?:GPU (\d*).*? managed by process (\d+) on node (\S+)|\[.*))?$)");
  const Match match = rank_line.find(text);
  const std::optional<unsigned> rank = within_job(match.whole(1));
  if (!rank || list_ == List::unresponsive || list_ == List::dead) {
    return match.found;
  }
  if (!match[5].empty()) {
    communicator().processes[*rank] = {mask_secrets(match[5]), match.whole(4).value_or(0), match.whole(3)};
  }
  const bool is_alone = !match[2].empty();
  if (list_ == List::errors) {
    if (is_alone) {
      communicator().errors.push_back(cite(text));
    }
  } else if (RasRankSet* set = find_set(first_nonempty({match[2], statement_}))) {
    if (is_alone) {
      *set = {.size = 1, .from = cite(text)};
    }
    set->ranks.push_back(*rank);
  }
  return true;
}

// Returns the set of ranks of which the statement holds, or null if it gives neither a count nor a status.
RasRankSet* RasTextParser::find_set(std::string_view statement) {
  if (list_ == List::statuses) {
    const std::string_view status = cut(statement, " status ").second;
    if (!is_one_of(status, "NOCOMM UNKNOWN INIT RUNNING FINALIZE ABORT")) {
      return nullptr;
    }
    return &communicator().statuses[std::string(status)];
  }
  std::optional<uint64_t> count = parse_number<uint64_t>(cut(statement, "up to operation ").second);
  if (contains(statement, "not launched any")) {
    count = 0;
  }
  auto& counts = communicator().counts;
  if (!count || (counts.size() == kMostRasOperations && !counts.contains(operation_))) {
    return nullptr;
  }
  return &counts[operation_][*count];
}

Evidence RasTextParser::cite(std::string_view text) const {
  constexpr size_t kLongestQuote = 400;
  return {std::string(source_), number_, mask_secrets(squeeze(text.substr(0, kLongestQuote)))};
}

Result<RasReport> parse_ras_answer(std::string_view source, std::string_view answer) {
  if (const size_t start = answer.find('{'); start != std::string_view::npos && is_ras_json(answer)) {
    return parse_ras_json(source, 0, answer.substr(start));
  }
  RasTextParser parser;
  size_t number = 0;
  for (const std::string_view line : split_lines(answer)) {
    parser.parse_line(trim(line), source, ++number);
  }
  std::vector<RasReport> reports = parser.finish();
  if (reports.empty()) {
    return fail("the answer of NCCL's RAS holds no report on communicators");
  }
  return std::move(reports.back());
}

}  // namespace gpusleuth
