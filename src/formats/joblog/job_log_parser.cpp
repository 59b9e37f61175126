#include "formats/joblog/job_log_parser.hpp"

#include <algorithm>

#include "base/strings/timestamp.hpp"
#include "formats/joblog/stack_lines.hpp"
#include "formats/paste/log_prefix.hpp"

namespace gpusleuth::joblog {
namespace {

using Certainty = LogEvent::Certainty;
using Role = LogSignature::Role;

// Enough to see a launcher's whole summary, and whether the job went on.
constexpr size_t kLinesWantedAfterError = 300;
constexpr size_t kLongestMessage = 1500;
constexpr size_t kLongestLine = 8192;
// An exception's message can go on for so many lines.
constexpr size_t kLongestMessageInLines = 12;
constexpr size_t kMostProcesses = 4096;

bool calls_itself_a_warning(std::string_view start) {
  static const Pattern level(R"(Warning|\b(?:WARNING|[Ww]arn|warning|INFO|DEBUG|Note|NOTE|Hint|Tip)\b)");
  return level.find(start).found;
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

// As set -x and LSF echo it.
bool is_script_text(std::string_view text) {
  return text.starts_with("+ ") || text.starts_with("++ ") || text.starts_with("# ") ||
         contains_any(text, "echo \"|echo '|grep ");
}

std::optional<double> time_in_line(std::string_view text) {
  static const Pattern date(R"((20\d\d-\d\d-\d\d)[ T_](\d\d:\d\d:\d\d))");
  const Match match = date.find(text);
  if (!match) {
    return std::nullopt;
  }
  return parse_timestamp(fmt::format("{} {}", match[1], match[2]));
}

// What only a job prints, though it shows no work.
bool is_telltale(std::string_view text) {
  return contains_any(text,
                      "Warning: |wandb: |tensorflow/|SLURM_|slurmstepd|srun: |Resource usage summary|OMP_NUM_THREADS|"
                      "GPU available: |deepspeed|vllm|Walltime|CPU time|Loading checkpoint|site-packages/|Job ID");
}

void apply(const SignatureMatch& match, LogEvent& event) {
  event.signature = match.signature;
  event.value = match.captured('v');
  event.job = match.captured('j');
  if (const std::string_view host = match.captured('h'); !host.empty()) {
    event.host = paste::short_host_name(host);
  }
  if (const auto rank = parse_number<unsigned>(match.captured('r'))) {
    event.ranks = {*rank};
  }
  event.exit_status = parse_number<int>(match.captured('x'));
  if (event.exit_status) {
    event.signal = signal_of_status(*event.exit_status);
  } else {
    event.signal = find_fatal_signal(match.captured('s'));
  }
  if (match.signature->ends == LogSignature::Ends::yes) {
    event.certainty = Certainty::fatal;
  }
}

void attach(StackSummary stack, LogEvent& event) {
  event.location = std::move(stack.location);
  event.script = std::move(stack.script);
  event.functions = std::move(stack.functions);
}

}  // namespace

JobLogParser::JobLogParser(std::string_view path, double now, std::optional<double> since)
    : log_{std::string(path), job_in_path(path)}, now_(now), since_(since), file_rank_(rank_in_path(path)) {}

std::vector<std::string_view> JobLogParser::telling_phrases(bool has_diverged) {
  std::vector<std::string_view> phrases = signature_phrases();
  std::ranges::copy(split("(most recent call |File \"|Error:|Exception:|what():|terminate called", '|'),
                    std::back_inserter(phrases));
  if (!has_diverged) {
    std::ranges::copy(split("ss nan|ss=nan|s: nan|': nan|\": NaN|s: NaN| = nan|   nan|s: inf|ss=inf|ss inf", '|'),
                      std::back_inserter(phrases));
  }
  return phrases;
}

bool JobLogParser::is_job_log() const {
  constexpr size_t kFewestSigns = 2;
  return !events_.empty() || kernel_kill_ || log_.end.work_lines + telltale_lines_ >= kFewestSigns ||
         std::ranges::any_of(processes_, [](const auto& entry) { return entry.second.cut_traceback.has_value(); });
}

JobLogParser::Process& JobLogParser::process_of(std::string_view name) {
  if (const auto known = processes_.find(name); known != processes_.end()) {
    return known->second;
  }
  if (processes_.size() == kMostProcesses) {
    std::erase_if(processes_, [](const auto& entry) { return entry.second.traceback.stack().frames == 0; });
  }
  return processes_[processes_.size() == kMostProcesses ? processes_.begin()->first : std::string(name)];
}

void JobLogParser::parse(const paste::Carried& carried, size_t line_number) {
  line_number_ = line_number;
  lines_wanted_ -= std::min<size_t>(lines_wanted_, 1);
  // What `gpusleuth run` says of a job quotes its code, and is not the job's own word.
  if (trim(carried.text).starts_with(kOwnLinePrefix) || parse_kernel_line(trim(carried.text))) {
    return;
  }
  // One rank's line can be glued to another's, or to a progress bar.
  static const Pattern rank_prefix(R"(\[rank\d+\]:)");
  constexpr size_t kMostGlued = 16;
  std::string_view rest = carried.text;
  for (size_t glued = 0; !rest.empty(); ++glued) {
    JobLine line = strip_prefixes(rest);
    const Match next = glued < kMostGlued && contains(line.text, "[rank") ? rank_prefix.find(line.text) : Match();
    rest = line.text.substr(next ? static_cast<size_t>(next[0].data() - line.text.data()) : line.text.size());
    line.text.remove_suffix(rest.size());
    parse_line(carried, line);
  }
}

void JobLogParser::parse_line(const paste::Carried& carried, JobLine line) {
  // What matters in a long line is at its start, unless that is a progress bar without carriage returns.
  if (line.text.size() > kLongestLine) {
    const bool is_bar = contains(line.text.substr(0, 200), "%|") || contains(line.text.substr(0, 400), "\b\b");
    line.text = line.text.substr(is_bar ? line.text.size() - kLongestLine : 0, kLongestLine);
  }
  if (!line.rank && line.process.empty()) {
    if (carried.task.empty()) {
      line.rank = file_rank_;
    } else {
      line.rank = parse_number<unsigned>(carried.task);
    }
  }
  if (line.host.empty()) {
    line.host = carried.host;
  }
  const std::string name = fmt::format("{}{}{}", carried.host, carried.task, line.process);
  line.process = name;
  Process& process = process_of(name);
  ++process.lines_since_event;
  ++process.lines_since_marker;
  ++process.lines_since_logged_error;

  const TracebackParser::Result parsed = process.traceback.parse(line.text);
  if (parsed.part == TracebackParser::Part::stack) {
    parse_stack_line(process, line);
  } else if (parsed.part == TracebackParser::Part::exception) {
    parse_exception(process, line, parsed.exception);
  } else if (parsed.part == TracebackParser::Part::none) {
    parse_plain_line(process, line);
  } else if (LogEvent* handled = last_event_of(process)) {
    handled->was_handled = handled->is_exception;
  }
}

// Of all that the kernel logs, only its OOM killer's lines are about a job.
bool JobLogParser::parse_kernel_line(std::string_view text) {
  if (!paste::has_log_prefix(text)) {
    return false;
  }
  const paste::LogPrefix prefix = paste::parse_log_prefix(text, now_);
  // Loggers, too, put a time in brackets.
  if (!prefix.is_kernel || (!prefix.moment.uptime && !contains_any(text, "kernel: |NVRM: |emory: Kill"))) {
    return false;
  }
  const auto match = contains(text, "emory: Kill") ? match_signature(text, false) : std::nullopt;
  if (match && !(since_ && prefix.moment.time && prefix.moment.time < since_)) {
    LogEvent event = event_on({.host = prefix.host}, text);
    apply(*match, event);
    event.is_of_kernel = true;
    event.time = prefix.moment.time;
    // Of a node's many kills, the latest is the likeliest to be the job's.
    kernel_kill_ = std::move(event);
  }
  return true;
}

LogEvent JobLogParser::event_on(const JobLine& line, std::string_view message) const {
  LogEvent event{.message = std::string(message.substr(0, kLongestMessage)),
                 .process = std::string(line.process),
                 .host = paste::short_host_name(line.host),
                 .from = paste::Line{message, log_.source, line_number_}.evidence(),
                 .position = log_.end};
  if (line.rank) {
    event.ranks = {*line.rank};
  }
  return event;
}

LogEvent* JobLogParser::last_event_of(const Process& process) {
  if (!process.last_event) {
    return nullptr;
  }
  return events_.find(*process.last_event);
}

void JobLogParser::add_event(Process& process, LogEvent event) {
  if (event.certainty != Certainty::warning) {
    lines_wanted_ = kLinesWantedAfterError;
  }
  process.last_event = events_.add(std::move(event));
  process.lines_since_event = 0;
}

void JobLogParser::parse_stack_line(Process& process, const JobLine& line) {
  lines_wanted_ = kLinesWantedAfterError;
  const StackSummary& stack = process.traceback.stack();
  if (stack.frames == 0) {
    process.is_in_harmless_traceback = process.lines_since_marker <= 2;
    process.is_in_warning = line.is_warning;
    process.rank_of_header = line.rank;
    process.was_logged = process.lines_since_logged_error == 1;
    process.cut_traceback.reset();
    if (stack.has_header) {
      process.cut_traceback = event_on(line, "Traceback (most recent call last), cut off before its exception");
      process.cut_traceback->is_cut_off = true;
    }
  }
  if (const auto match = match_signature(line.text, false); match && match->signature->role == Role::ignored) {
    process.is_in_harmless_traceback = true;
  }
  if (!stack.is_innermost_first || !stack.location) {
    return;
  }
  // Such a stack follows the line that it belongs to, and no exception ends it.
  LogEvent* event = last_event_of(process);
  if (event != nullptr && !event->location && !event->is_exception) {
    event->location = stack.location;
  }
}

void JobLogParser::parse_exception(Process& process, const JobLine& line, std::string_view exception) {
  StackSummary stack = process.traceback.release_stack();
  process.cut_traceback.reset();
  const bool is_warning = std::exchange(process.is_in_warning, false) || line.is_warning;
  if (std::exchange(process.is_in_harmless_traceback, false) || exception == "SystemExit: 0" ||
      exception == "SystemExit") {
    return;
  }
  LogEvent event = event_on(line, exception);
  event.is_exception = true;
  if (is_warning) {
    event.certainty = Certainty::warning;
  } else if (stack.starts_at_top && !std::exchange(process.was_logged, false)) {
    event.certainty = Certainty::fatal;
  }
  if (const auto rank = std::exchange(process.rank_of_header, std::nullopt); rank && event.ranks.empty()) {
    event.ranks = {*rank};
  }
  if (stack.frames > 0 && event.ranks.empty() && spawned_rank_) {
    event.ranks = {*std::exchange(spawned_rank_, std::nullopt)};
  }
  if (const auto match = match_signature(exception, true); match && match->signature->role < Role::restart) {
    apply(*match, event);
  }
  // Where a parent learns of its child's death says nothing of why.
  if (!stack.is_innermost_first && event.signal == nullptr) {
    attach(std::move(stack), event);
  }
  add_event(process, std::move(event));
}

void JobLogParser::parse_plain_line(Process& process, const JobLine& line) {
  static const Pattern spawned(R"(^-- Process (\d+) terminated with the following error)");
  const std::string_view text = trim(line.text);
  if (text.starts_with("-- Process")) {
    spawned_rank_ = spawned.find(text).whole(1);
  }
  // What C++ prints of an exception that nothing caught.
  if (const size_t at = text.find("what():"); at != std::string_view::npos) {
    process.traceback.release_stack();
    parse_exception(process, line, trim(text.substr(at + 7)));
    if (LogEvent* event = last_event_of(process)) {
      event->certainty = Certainty::fatal;
    }
    return;
  }
  const bool is_work = shows_work(text);
  if (is_work) {
    figures_.parse({text, log_.source, line_number_});
  }
  if (parse_launcher_entry(process, line) || (!is_script_text(text) && parse_signature(process, line))) {
    return;
  }
  // A message may begin with a line break.
  if (LogEvent* last = process.lines_since_event <= 2 ? last_event_of(process) : nullptr;
      last != nullptr && last->is_exception && last->message.ends_with(':') && !is_work && contains(text, " ") &&
      !text.starts_with("--")) {
    last->message += fmt::format(" {}", text.substr(0, kLongestMessage));
  }
  if (is_work) {
    ++log_.end.work_lines;
    if (!contains(text, "%|") && !contains_any(text, "it/s|s/it|ETA|━|==>")) {
      ++log_.end.step_lines;
    }
    log_.closing_error.reset();
    return;
  }
  if (telltale_lines_ < 2 && is_telltale(text)) {
    ++telltale_lines_;
  }
  if (!line.is_warning && looks_like_an_error(text)) {
    log_.closing_error = paste::Line{text, log_.source, line_number_}.evidence();
    closing_error_at_ = log_.end.other_lines;
    if (contains(text, "ERROR")) {
      process.lines_since_logged_error = 0;
    }
  } else if ((!events_.empty() || log_.closing_error) && !is_closing_remark(text) &&
             ++log_.end.other_lines > closing_error_at_ + kLongestMessageInLines) {
    log_.closing_error.reset();
  }
}

bool JobLogParser::parse_signature(Process& process, const JobLine& line) {
  constexpr size_t kLongestLead = 60;
  const std::string_view text = trim(line.text);
  LogEvent* last = last_event_of(process);
  const bool may_go_on_with_message = last != nullptr && last->is_exception && last->signature == nullptr &&
                                      process.lines_since_event <= kLongestMessageInLines &&
                                      last->position.work_lines == log_.end.work_lines;
  const std::optional<SignatureMatch> match = match_signature(text, false);
  if (!match) {
    // A terminal may have wrapped the figures of the GPU's memory.
    const bool is_wrapped = last != nullptr && process.lines_since_event <= kLongestMessageInLines &&
                            last->signature != nullptr && last->signature->id == FindingId::job_gpu_oom &&
                            last->message.size() < kLongestMessage && contains_any(text, "iB|PyTorch");
    if (is_wrapped) {
      last->message += fmt::format(" {}", text.substr(0, kLongestMessage));
    }
    return is_wrapped;
  }
  const Role role = match->signature->role;
  if (role == Role::ignored) {
    process.lines_since_marker = 0;
  }
  if (role == Role::ignored || role == Role::harmless) {
    return true;
  }
  // A line may be glued to a progress bar.
  const std::string_view lead = text.substr(0, match->offset);
  const size_t bar_end = contains(lead, "%|") ? lead.rfind(']') + 1 : 0;
  LogEvent event =
      event_on(line, text.substr(std::max(bar_end, lead.size() > 4 * kLongestLead ? lead.size() - kLongestLead : 0)));
  if (line.is_warning || calls_itself_a_warning(lead)) {
    event.certainty = Certainty::warning;
  }
  apply(*match, event);
  event.time = time_in_line(text);
  if (event.has_id(FindingId::job_failed) && event.signal == nullptr && event.signature->action.empty()) {
    event.clue = log_.closing_error;
  }
  if (may_go_on_with_message && match->signature->ends == LogSignature::Ends::maybe && role <= Role::symptom &&
      event.certainty != Certainty::warning) {
    last->signature = event.signature;
    last->message = fmt::format("{} {}", last->message, event.message);
    return true;
  }
  add_event(process, std::move(event));
  return true;
}

bool JobLogParser::parse_launcher_entry(Process& process, const JobLine& line) {
  static const Pattern entry(R"(^(time|host|rank|exitcode) +: (-?[\w.-]+))");
  const std::string_view text = trim(line.text);
  if (text.starts_with("Root Cause (first observed")) {
    launcher_entry_ = {.is_first = true};
    return true;
  }
  const Match match = contains(text.substr(0, 12), "  : ") ? entry.find(text) : Match();
  if (match[1] == "time") {
    launcher_entry_.time = time_in_line(text);
  } else if (match[1] == "host") {
    launcher_entry_.host = paste::short_host_name(match[2]);
  } else if (match[1] == "rank") {
    launcher_entry_.rank = match.whole(2);
  } else if (match && launcher_entry_.rank) {
    const LauncherEntry ended = std::exchange(launcher_entry_, {});
    if (log_.hosts.size() < kMostProcesses) {
      log_.hosts[*ended.rank] = ended.host;
    }
    // The same process has had a line of this form, with only its local rank.
    const std::string twin = fmt::format("failed (exitcode: {})", match[2]);
    if (const auto exit = ended.is_first ? match_signature(twin, false) : std::nullopt) {
      LogEvent event = event_on({.rank = ended.rank, .host = ended.host}, text);
      event.is_first_exit = true;
      event.time = ended.time;
      apply(*exit, event);
      add_event(process, std::move(event));
    }
  }
  return match.found;
}

JobLog JobLogParser::finish() {
  for (auto& [name, process] : processes_) {
    if (process.cut_traceback && !process.is_in_harmless_traceback && !process.is_in_warning) {
      attach(process.traceback.release_stack(), *process.cut_traceback);
      events_.add(std::move(*process.cut_traceback));
    }
  }
  if (kernel_kill_) {
    kernel_kill_->position = log_.end;
    events_.add(std::move(*kernel_kill_));
  }
  log_.events = events_.release();
  log_.loss = figures_.loss();
  log_.data_wait = figures_.data_wait();
  return std::move(log_);
}

}  // namespace gpusleuth::joblog
