#include "formats/joblog/line_layout.hpp"

#include "base/strings/timestamp.hpp"
#include "formats/joblog/training_figures.hpp"

namespace gpusleuth::joblog {
namespace {

// Returns the offset at which the first word ends that marks the line as a warning or as information, or SIZE_MAX.
size_t end_of_warning_word(std::string_view text) {
  static const Pattern level(R"(Warning|\b(?:WARNING|[Ww]arn|warning|INFO|DEBUG|Note|NOTE|Hint|Tip)\b)");
  const Match match = level.find(text);
  if (!match) {
    return SIZE_MAX;
  }
  return static_cast<size_t>(match[0].data() - text.data()) + match[0].size();
}

// What native stacks, launchers, schedulers and trackers print after a job has ended.
bool is_closing_remark(std::string_view text) {
  static const Pattern remark(
      R"(^(?:wandb:|frame #|#\d|\d+ |@ |srun:|slurmstepd|\[(?:New LWP|Thread|Inferior)|\[[\w.-]+:\d+\]|[\w ./()%-]{1,30}[:=] +[^/]{0,60}$|CUDA kernel errors|HIP kernel errors|For debugging|Compile with|Search for|[^A-Za-z]*$)|\.so\b|0x[0-9a-f]{4}|NCCL|SIGTERM|Killing subprocess)");
  return remark.find(text).found;
}

bool looks_like_an_error(std::string_view text) {
  static const Pattern error(
      R"((?:^|[ \[|"])(?:ERROR|FATAL|CRITICAL)\b|level"?[:=] ?"?(?:error|fatal)|^(?:[\w./-]+: )?(?:[Ee]rror|[Ff]atal(?: error)?): |^Error )");
  return contains_any(text, "ERROR|FATAL|CRITICAL|rror|atal") && error.find(text) &&
         !contains_any(text, "slurmstepd|Warning|WARNING");
}

bool is_script_text(std::string_view text) {
  return text.starts_with("+ ") || text.starts_with("++ ") || text.starts_with("# ") ||
         contains_any(text, "echo \"|echo '|grep ");
}

bool is_typical_of_job(std::string_view text) {
  return contains_any(text,
                      "Warning: |wandb: |tensorflow/|SLURM_|slurmstepd|srun: |Resource usage summary|OMP_NUM_THREADS|"
                      "GPU available: |deepspeed|vllm|Walltime|CPU time|Loading checkpoint|site-packages/|Job ID");
}

// The year is not held to the present century here, so that the answer does not depend on the digits.
bool may_have_date(std::string_view text) {
  static const Pattern date(R"(\d-\d\d-\d\d[ T_]\d\d:\d\d:\d\d)");
  return date.find_with_hint(text, "-").found;
}

// What matters in a very long line is at its start, unless that is a progress bar without carriage returns.
std::string_view part_worth_reading(std::string_view text) {
  constexpr size_t kLongestLine = 8192;
  if (text.size() <= kLongestLine) {
    return text;
  }
  if (contains(text.substr(0, 200), "%|") || contains(text.substr(0, 400), "\b\b")) {
    return text.substr(text.size() - kLongestLine);
  }
  return text.substr(0, kLongestLine);
}

}  // namespace

LineLayout::LineLayout(std::string_view line, bool may_split) {
  static const Pattern rank_prefix(R"(\[rank\d+\]:)");
  JobLine stripped = strip_prefixes(line);
  if (const Match next = rank_prefix.find_with_hint(stripped.text, "[rank"); next && may_split) {
    const auto size = static_cast<size_t>(next[0].data() - stripped.text.data());
    rest_ = {line, stripped.text.substr(size)};
    stripped.text = stripped.text.substr(0, size);
  }
  const std::string_view text = part_worth_reading(stripped.text);
  text_ = {line, text};
  rank_ = {line, stripped.rank_text};
  process_ = {line, stripped.process};
  host_ = {line, stripped.host};
  is_warning_ = stripped.is_warning;
  traits_.traceback = TracebackLine::of(text);
  examine(trim(text));
}

void LineLayout::examine(std::string_view text) {
  // A request that was served is work only with the status 200.
  if (!contains(text, "HTTP/")) {
    shows_work_ = joblog::shows_work(text);
  }
  traits_.is_progress_bar = contains(text, "%|") || contains_any(text, "it/s|s/it|ETA|━|==>");
  traits_.is_script_text = is_script_text(text);
  traits_.is_cpp_exception = contains(text, "what():");
  traits_.may_be_launcher_entry = contains(text.substr(0, 12), "  : ") || text.starts_with("Root Cause (");
  if (!shows_work_.value_or(false)) {
    traits_.is_typical_of_job = is_typical_of_job(text);
    traits_.is_error = looks_like_an_error(text);
    traits_.is_closing_remark = is_closing_remark(text);
  }

  signature_depends_on_digits_ = signature_depends_on_digits(text);
  if (!signature_depends_on_digits_) {
    if (const auto match = match_signature(text, false)) {
      signature_ = match->signature;
      signature_offset_ = match->offset;
      signature_groups_ = {text, match->groups};
    }
  }
  // Only the line of an event needs these.
  if (signature_ != nullptr || signature_depends_on_digits_ || traits_.may_be_launcher_entry) {
    has_date_ = may_have_date(text);
    warning_end_ = end_of_warning_word(text);
  }
}

JobLine LineLayout::without_prefixes(std::string_view line) const {
  return {.text = text_.in(line),
          .rank_text = rank_.in(line),
          .process = process_.in(line),
          .host = host_.in(line),
          .is_warning = is_warning_};
}

bool LineLayout::shows_work(std::string_view text) const {
  if (shows_work_) {
    return *shows_work_;
  }
  return joblog::shows_work(text);
}

std::optional<SignatureMatch> LineLayout::signature(std::string_view text) const {
  if (signature_depends_on_digits_) {
    return match_signature(text, false);
  }
  if (signature_ == nullptr) {
    return std::nullopt;
  }
  return SignatureMatch{signature_, signature_offset_, signature_groups_.in(text)};
}

std::optional<double> LineLayout::time(std::string_view text) const {
  static const Pattern date(R"((20\d\d-\d\d-\d\d)[ T_](\d\d:\d\d:\d\d))");
  if (!has_date_) {
    return std::nullopt;
  }
  const Match match = date.find(text);
  if (!match) {
    return std::nullopt;
  }
  return parse_timestamp(fmt::format("{} {}", match[1], match[2]));
}

}  // namespace gpusleuth::joblog
