#include "agent/jobs/output_watch.hpp"

#include "formats/joblog/stack_lines.hpp"
#include "formats/paste/reader.hpp"

namespace gpusleuth {

OutputWatch::OutputWatch() = default;
OutputWatch::~OutputWatch() = default;

void OutputWatch::add(const OutputPiece& piece) {
  constexpr size_t kNewestBytes = 4096;
  // "step 12", "Epoch: [3]", "loss=0.25", and a progress bar whose description is not that of a preparation.
  static const Pattern step(
      R"((?i)\b(?:steps?|iter|iteration|epoch|batch|loss)\b['"]?[ :=#\[(]+\d|^ *\d+%\|.*(?:it/s|s/it))");
  std::string_view newest = piece.bytes;
  if (newest.size() > kNewestBytes) {
    newest.remove_prefix(newest.size() - kNewestBytes);
  }
  for (const std::string_view line : split_lines(newest)) {
    if (!trim(line).empty() && !contains(line, kOwnLinePrefix)) {
      has_printed_ = true;
      if (step.find(line)) {
        ++step_lines_;
      }
    }
  }

  const auto [entry, is_new] = readers_.try_emplace(std::string(piece.stream));
  std::unique_ptr<paste::Reader>& reader = entry->second;
  if (is_new) {
    reader = std::make_unique<paste::Reader>(entry->first, unix_seconds());
  }
  has_gap_ = has_gap_ || piece.follows_gap;
  if (!reader || !reader->is_text()) {
    return;
  }
  // A line end keeps the two sides of a gap from being read as one line.
  if ((piece.follows_gap && !reader->feed("\n")) || !reader->feed(piece.bytes)) {
    reader.reset();
    has_gap_ = true;
  }
}

Facts OutputWatch::finish() {
  Facts own;
  for (auto& [stream, reader] : std::exchange(readers_, {})) {
    if (!reader) {
      continue;
    }
    for (auto& [host, facts] : reader->finish().hosts) {
      own.jobs.absorb(std::move(facts.jobs));
      std::ranges::move(facts.nccl_logs, std::back_inserter(own.nccl_logs));
    }
  }
  return own;
}

}  // namespace gpusleuth
