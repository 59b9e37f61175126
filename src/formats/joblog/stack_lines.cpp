#include "formats/joblog/stack_lines.hpp"

#include <algorithm>

#include "base/strings/pattern.hpp"
#include "base/strings/timestamp.hpp"
#include "base/strings/unicode.hpp"

namespace gpusleuth {
namespace {

using ReportState = StackReport::State;

// In the order of StackReport::State. The first is followed by the name of a collective.
constexpr std::array<std::string_view, 8> kStateWords{"in",      "waiting", "asleep", "busy",
                                                      "blocked", "stopped", "ended",  "going on"};
constexpr std::string_view kCaller = " <- ";
constexpr std::string_view kSource = " | ";

// "0,2-3".
std::string write_numbers(std::span<const unsigned> numbers) {
  std::vector<std::string> runs;
  while (!numbers.empty()) {
    size_t length = 1;
    while (length < numbers.size() && numbers[length] == numbers[length - 1] + 1) {
      ++length;
    }
    if (length == 1) {
      runs.push_back(std::to_string(numbers[0]));
    } else {
      runs.push_back(fmt::format("{}-{}", numbers[0], numbers[length - 1]));
    }
    numbers = numbers.subspan(length);
  }
  return join(runs, ",");
}

// Reads "0,2-3". The result is empty for a list that is damaged, or is longer than one host's can be.
std::vector<unsigned> parse_numbers(std::string_view text) {
  constexpr size_t kMostOnOneHost = 1024;
  std::vector<unsigned> numbers;
  for (const std::string_view run : split(text, ',')) {
    const auto [from, to] = cut(run, "-");
    const auto first = parse_number<unsigned>(from);
    const auto last = parse_number<unsigned>(first_nonempty({to, from}));
    if (!first || last < first || numbers.size() + (*last - *first) >= kMostOnOneHost ||
        (!numbers.empty() && *first <= numbers.back())) {
      return {};
    }
    for (unsigned offset = 0; offset <= *last - *first; ++offset) {
      numbers.push_back(*first + offset);
    }
  }
  return numbers;
}

std::string write_subject(const StackReport& report) {
  const bool is_one = report.size() == 1;
  std::string words;
  if (report.ranks.empty()) {
    std::vector<unsigned> pids = report.pids;
    std::ranges::sort(pids);
    words = is_one ? "process " : "processes ";
    words += write_numbers(pids);
  } else {
    words = is_one ? "rank " : "ranks ";
    words += write_numbers(report.ranks);
  }
  if (report.world_size > 0) {
    words += fmt::format(" of {}", report.world_size);
  }
  return words;
}

std::string write_line(const StackReport& report) {
  std::string line = fmt::format("{}{} {}: {}, {}", kOwnLinePrefix, rfc3339(report.time), report.host,
                                 write_subject(report), kStateWords.at(static_cast<size_t>(report.state)));
  if (report.state == ReportState::in_collective) {
    line += " " + report.collective;
  }
  if (report.state != ReportState::went_on) {
    line += fmt::format(" for {:.0f} s", report.seconds);
  }
  std::string_view separator = ", at ";
  for (const CodeLocation& frame : report.frames) {
    line += std::exchange(separator, kCaller);
    line += frame.to_text();
  }
  if (!report.source_line.empty()) {
    line += fmt::format("{}{}", kSource, report.source_line);
  }
  return printable(line);
}

std::vector<CodeLocation> parse_frames(std::string_view text) {
  constexpr size_t kMostFrames = 16;
  static const Pattern frame(R"(^(.*?)(?::(\d+))?(?: in (\S+))?$)");
  std::vector<CodeLocation> frames;
  while (!text.empty() && frames.size() < kMostFrames) {
    const auto [first, rest] = cut(text, kCaller);
    const Match match = frame.find(first);
    frames.push_back({match.text(1), match.whole(2).value_or(0), match.text(3)});
    text = rest;
  }
  return frames;
}

}  // namespace

std::string write_stack_lines(std::span<const StackReport> reports) {
  std::string text;
  for (const StackReport& report : reports) {
    text += write_line(report) + "\n";
  }
  return text;
}

std::optional<StackReport> parse_stack_line(std::string_view line) {
  constexpr size_t kLongestLine = 8192;
  static const Pattern form(
      R"(^(\S+Z) (\S*): (rank|process)(?:e?s)? ([\d,-]*\d)(?: of (\d+))?, (?:in (\w+)|(going on|[a-z]+))(?: for (\d+) s)?(?:, at (.*))?$)");
  const std::string_view text = cut(line, kOwnLinePrefix).second;
  if (text.empty() || text.size() > kLongestLine) {
    return std::nullopt;
  }
  const Match match = form.find(text);
  if (!match) {
    return std::nullopt;
  }
  const auto* word = kStateWords.begin();
  if (!match[7].empty()) {
    word = std::find(kStateWords.begin() + 1, kStateWords.end(), match[7]);
  }
  const std::optional<double> time = parse_timestamp(match[1]);
  std::vector<unsigned> numbers = parse_numbers(match[4]);
  if (word == kStateWords.end() || !time || numbers.empty()) {
    return std::nullopt;
  }
  const auto [frames, source] = cut(match[9], kSource);
  StackReport report{.time = *time,
                     .host = match.text(2),
                     .world_size = match.whole(5).value_or(0),
                     .state = static_cast<ReportState>(word - kStateWords.begin()),
                     .collective = match.text(6),
                     .seconds = match.number(8).value_or(0),
                     .frames = parse_frames(frames),
                     .source_line = std::string(source),
                     .from = {.text = std::string(cut(text, " ").second)}};
  if (match[3] == "rank") {
    report.ranks = std::move(numbers);
  } else {
    report.pids = std::move(numbers);
  }
  return report;
}

}  // namespace gpusleuth
