#include "formats/joblog/job_log_parser.hpp"

#include <algorithm>
#include <map>

#include "formats/joblog/stack_lines.hpp"
#include "formats/paste/log_prefix.hpp"

namespace gpusleuth::joblog {
namespace {

using Certainty = LogEvent::Certainty;
using Role = LogSignature::Role;

// Enough to see a launcher's whole summary, and whether the job went on.
constexpr size_t kLinesWantedAfterError = 300;
constexpr size_t kLongestMessage = 1500;
// An exception's message can go on for so many lines.
constexpr size_t kLongestMessageInLines = 12;
constexpr size_t kMostProcesses = 4096;

// Copies the signature into the event, with what its pattern captured.
void apply_signature(const SignatureMatch& match, LogEvent& event) {
  event.signature = match.signature;
  if (match.signature->ends == LogSignature::Ends::yes) {
    event.certainty = Certainty::fatal;
  }
  if (match.signature->captures.empty()) {
    return;
  }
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
}

void attach_stack(StackSummary stack, LogEvent& event) {
  event.location = std::move(stack.location);
  event.script = std::move(stack.script);
  event.functions = std::move(stack.functions);
}

void append_to_message(LogEvent& event, std::string_view text) {
  event.message += ' ';
  event.message += text.substr(0, kLongestMessage);
}

// Returns the text without a progress bar, or a long run of anything else, that stands before the phrase at `offset`.
std::string_view message_around(std::string_view text, size_t offset) {
  constexpr size_t kKeptBeforePhrase = 60;
  const std::string_view before = text.substr(0, offset);
  size_t start = 0;
  if (contains(before, "%|")) {
    start = before.rfind(']') + 1;
  }
  if (before.size() > 4 * kKeptBeforePhrase) {
    start = std::max(start, before.size() - kKeptBeforePhrase);
  }
  return text.substr(start);
}

}  // namespace

JobLogParser::JobLogParser(std::string_view path, double now, std::optional<double> since)
    : log_{std::string(path), job_in_path(path)},
      now_(now),
      since_(since),
      file_rank_(rank_in_path(path)),
      events_(path) {}

std::vector<std::string_view> JobLogParser::significant_phrases(bool has_diverged) {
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
  constexpr size_t kFewestLines = 2;
  return !events_.empty() || kernel_kill_ || log_.end.work_lines + typical_lines_ >= kFewestLines ||
         cut_tracebacks_ > 0;
}

// Returns the process that printed a line with these prefixes. It is usually the one that printed the line before.
JobLogParser::Process& JobLogParser::select_process(const paste::RelayedLine& relayed, std::string_view prefix) {
  if (process_ == nullptr || !relayed.host.empty() || !relayed.task.empty() || prefix != process_name_) {
    process_name_.clear();
    for (const std::string_view part : {relayed.host, relayed.task, prefix}) {
      if (!part.empty()) {
        process_name_ += part;
      }
    }
    process_ = &process_named(process_name_);
  }
  return *process_;
}

// If there are too many processes, those that are not inside a traceback are forgotten. If that makes no room, the
// further ones count as one.
JobLogParser::Process& JobLogParser::process_named(const std::string& name) {
  if (const auto known = processes_.find(name); known != processes_.end()) {
    return known->second;
  }
  if (processes_.size() >= kMostProcesses && lines_until_eviction_-- == 0) {
    std::erase_if(processes_, [](const auto& entry) {
      return entry.second.traceback.stack().frames == 0 && !entry.second.cut_traceback;
    });
    // Looking at every process is slow, so it is not done again at once for the few that it may have freed.
    lines_until_eviction_ = processes_.size();
  }
  if (processes_.size() >= kMostProcesses) {
    return processes_["\n"];
  }
  return processes_[name];
}

void JobLogParser::set_cut_traceback(Process& process, std::optional<LogEvent> event) {
  if (process.cut_traceback) {
    --cut_tracebacks_;
  }
  if (event) {
    ++cut_tracebacks_;
  }
  process.cut_traceback = std::move(event);
}

LogEvent JobLogParser::make_event(std::string_view message, std::optional<unsigned> rank, std::string_view host) const {
  LogEvent event{
      .message = std::string(message.substr(0, kLongestMessage)), .from = {.line = line_number_}, .position = log_.end};
  if (rank) {
    event.ranks = {*rank};
  }
  if (!host.empty()) {
    event.host = paste::short_host_name(host);
  }
  return event;
}

LogEvent JobLogParser::make_event(std::string_view message, const CurrentLine& line) const {
  LogEvent event = make_event(message, line.rank, line.host);
  event.process = line.process;
  return event;
}

LogEvent* JobLogParser::last_event_of(const Process& process) {
  if (!process.last_event) {
    return nullptr;
  }
  return events_.find(*process.last_event);
}

void JobLogParser::add_event(Process& process, LogEvent&& event) {
  if (event.certainty != Certainty::warning) {
    lines_wanted_ = kLinesWantedAfterError;
  }
  process.last_event = events_.add(std::move(event));
  process.lines_since_event = 0;
}

void JobLogParser::parse(const paste::RelayedLine& relayed, size_t line_number) {
  constexpr size_t kMostGluedLines = 16;
  line_number_ = line_number;
  if (lines_wanted_ > 0) {
    --lines_wanted_;
  }
  // What `gpusleuth run` says of a job quotes the job's code, but is not the job's own output.
  if (const std::string_view text = trim(relayed.text); text.starts_with(kOwnLinePrefix) || parse_kernel_line(text)) {
    return;
  }
  std::string_view rest = relayed.text;
  for (size_t count = 0; !rest.empty() && count < kMostGluedLines; ++count) {
    const LineLayout& layout = layouts_.get(rest, [](std::string_view line) { return LineLayout(line, true); });
    parse_line(relayed, layout.without_prefixes(rest), layout);
    rest = layout.rest(rest);
  }
  if (!rest.empty()) {
    const LineLayout layout(rest, false);
    parse_line(relayed, layout.without_prefixes(rest), layout);
  }
}

// Returns whether the line is the kernel's. Of all that the kernel logs, only its OOM killer's lines are about a job.
bool JobLogParser::parse_kernel_line(std::string_view text) {
  if (!paste::has_log_prefix(text)) {
    return false;
  }
  const paste::LogPrefix prefix = paste::parse_log_prefix(text, now_);
  // Loggers, too, put a time in brackets.
  if (!prefix.is_kernel || (!prefix.moment.uptime && !contains_any(text, "kernel: |NVRM: |emory: Kill"))) {
    return false;
  }
  const bool is_too_old = since_ && prefix.moment.time && prefix.moment.time < since_;
  if (is_too_old || !contains(text, "emory: Kill")) {
    return true;
  }
  if (const auto match = match_signature(text, false)) {
    LogEvent event = make_event(text, std::nullopt, prefix.host);
    apply_signature(*match, event);
    event.is_of_kernel = true;
    event.time = prefix.moment.time;
    // Of a node's many kills, the latest is the likeliest to be the job's.
    kernel_kill_ = std::move(event);
  }
  return true;
}

void JobLogParser::parse_line(const paste::RelayedLine& relayed, const JobLine& stripped, const LineLayout& layout) {
  Process& process = select_process(relayed, stripped.process);
  CurrentLine line{.layout = layout,
                   .text = trim(stripped.text),
                   .process = process_name_,
                   .host = first_nonempty({stripped.host, relayed.host}),
                   .is_warning = stripped.is_warning};
  // The rank comes from the line's own prefixes, or else from the relaying tool's, or else from the file's name.
  if (!stripped.rank_text.empty() || !stripped.process.empty()) {
    line.rank = parse_number<unsigned>(stripped.rank_text);
  } else if (!relayed.task.empty()) {
    line.rank = parse_number<unsigned>(relayed.task);
  } else {
    line.rank = file_rank_;
  }
  ++process.lines_since_event;
  ++process.lines_since_marker;
  ++process.lines_since_logged_error;

  const TracebackParser::Result parsed = process.traceback.parse(stripped.text, layout.traits().traceback);
  switch (parsed.part) {
    case TracebackParser::Part::stack:
      parse_stack_line(process, line);
      break;
    case TracebackParser::Part::exception:
      parse_exception(process, line, parsed.exception);
      break;
    case TracebackParser::Part::link:
      if (LogEvent* handled = last_event_of(process)) {
        handled->was_handled = handled->is_exception;
      }
      break;
    case TracebackParser::Part::none:
      parse_plain_line(process, line);
      break;
  }
}

void JobLogParser::parse_stack_line(Process& process, const CurrentLine& line) {
  lines_wanted_ = kLinesWantedAfterError;
  const StackSummary& stack = process.traceback.stack();
  const bool is_first_line = stack.frames == 0;
  if (is_first_line) {
    process.is_in_harmless_traceback = process.lines_since_marker <= 2;
    process.is_in_warning = line.is_warning;
    process.rank_of_header = line.rank;
    process.was_logged = process.lines_since_logged_error == 1;
    if (stack.has_header) {
      LogEvent event = make_event("Traceback (most recent call last), cut off before its exception", line);
      event.is_cut_off = true;
      set_cut_traceback(process, std::move(event));
    } else {
      set_cut_traceback(process, std::nullopt);
    }
  }
  if (const auto match = line.layout.signature(line.text); match && match->signature->role == Role::ignored) {
    process.is_in_harmless_traceback = true;
  }
  // A stack that starts with its innermost frame follows the line that it belongs to, and no exception ends it.
  if (stack.is_innermost_first && stack.location) {
    LogEvent* event = last_event_of(process);
    if (event != nullptr && !event->location && !event->is_exception) {
      event->location = stack.location;
    }
  }
}

void JobLogParser::parse_exception(Process& process, const CurrentLine& line, std::string_view exception) {
  StackSummary stack = process.traceback.release_stack();
  set_cut_traceback(process, std::nullopt);
  const bool is_warning = std::exchange(process.is_in_warning, false) || line.is_warning;
  if (std::exchange(process.is_in_harmless_traceback, false) || exception == "SystemExit: 0" ||
      exception == "SystemExit") {
    return;
  }
  LogEvent event = make_event(exception, line);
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
    apply_signature(*match, event);
  }
  // The place at which a parent learns that a signal has killed its child says nothing of why.
  if (!stack.is_innermost_first && event.signal == nullptr) {
    attach_stack(std::move(stack), event);
  }
  add_event(process, std::move(event));
}

// For a line that is no part of a traceback.
void JobLogParser::parse_plain_line(Process& process, const CurrentLine& line) {
  static const Pattern spawned(R"(^-- Process (\d+) terminated with the following error)");
  const std::string_view text = line.text;
  const LineLayout::Traits& traits = line.layout.traits();
  if (text.starts_with("-- Process")) {
    spawned_rank_ = spawned.find(text).whole(1);
  }
  if (traits.is_cpp_exception) {
    process.traceback.release_stack();
    parse_exception(process, line, trim(cut(text, "what():").second));
    if (LogEvent* event = last_event_of(process)) {
      event->certainty = Certainty::fatal;
    }
    return;
  }
  const bool is_work = line.layout.shows_work(text);
  if (is_work) {
    figures_.parse({text, log_.source, line_number_});
  }
  if (traits.may_be_launcher_entry && parse_launcher_entry(process, line)) {
    return;
  }
  if (!traits.is_script_text && parse_signature(process, line)) {
    return;
  }
  if (is_work) {
    ++log_.end.work_lines;
    if (!traits.is_progress_bar) {
      ++log_.end.step_lines;
    }
    log_.closing_error.reset();
    return;
  }
  continue_empty_message(process, text);
  count_other_line(process, line);
}

// An exception's message may begin with a line break, so that its own line ends at the colon.
void JobLogParser::continue_empty_message(const Process& process, std::string_view text) {
  if (process.lines_since_event > 2) {
    return;
  }
  LogEvent* last = last_event_of(process);
  if (last != nullptr && last->is_exception && last->message.ends_with(':') && contains(text, " ") &&
      !text.starts_with("--")) {
    append_to_message(*last, text);
  }
}

// For a line that shows no work and has no signature. If it calls itself an error and hardly anything follows, it is
// the best clue to why the job ended.
void JobLogParser::count_other_line(Process& process, const CurrentLine& line) {
  const LineLayout::Traits& traits = line.layout.traits();
  if (traits.is_typical_of_job) {
    ++typical_lines_;
  }
  if (traits.is_error && !line.is_warning) {
    log_.closing_error = paste::Line{line.text, log_.source, line_number_}.evidence();
    closing_error_at_ = log_.end.other_lines;
    if (contains(line.text, "ERROR")) {
      process.lines_since_logged_error = 0;
    }
  } else if ((!events_.empty() || log_.closing_error) && !traits.is_closing_remark) {
    ++log_.end.other_lines;
    if (log_.end.other_lines > closing_error_at_ + kLongestMessageInLines) {
      log_.closing_error.reset();
    }
  }
}

// A terminal may have wrapped the figures in PyTorch's out-of-memory message. Returns whether the text was appended.
bool JobLogParser::continue_memory_message(const Process& process, std::string_view text) {
  if (process.lines_since_event > kLongestMessageInLines) {
    return false;
  }
  LogEvent* last = last_event_of(process);
  if (last == nullptr || !last->has_id(FindingId::job_gpu_oom) || last->message.size() >= kLongestMessage ||
      !contains_any(text, "iB|PyTorch")) {
    return false;
  }
  append_to_message(*last, text);
  return true;
}

// Returns whether the line has a signature, or belongs to the message of the line before.
bool JobLogParser::parse_signature(Process& process, const CurrentLine& line) {
  const std::optional<SignatureMatch> match = line.layout.signature(line.text);
  if (!match) {
    return continue_memory_message(process, line.text);
  }
  const Role role = match->signature->role;
  if (role == Role::ignored) {
    process.lines_since_marker = 0;
  }
  if (role == Role::ignored || role == Role::harmless) {
    return true;
  }
  LogEvent event = make_event(message_around(line.text, match->offset), line);
  if (line.is_warning || line.layout.has_warning_before(match->offset)) {
    event.certainty = Certainty::warning;
  }
  apply_signature(*match, event);
  event.time = line.layout.time(line.text);
  if (event.has_id(FindingId::job_failed) && event.signal == nullptr && event.signature->action.empty()) {
    event.clue = log_.closing_error;
  }

  // If an exception without a signature came just before, this line is a later line of its message, and explains it.
  LogEvent* last = last_event_of(process);
  const bool follows_unexplained_exception = last != nullptr && last->is_exception && last->signature == nullptr &&
                                             process.lines_since_event <= kLongestMessageInLines &&
                                             last->position.work_lines == log_.end.work_lines;
  if (follows_unexplained_exception && match->signature->ends == LogSignature::Ends::maybe && role <= Role::symptom &&
      event.certainty != Certainty::warning) {
    last->signature = event.signature;
    append_to_message(*last, event.message);
    return true;
  }
  add_event(process, std::move(event));
  return true;
}

// Returns whether the line belongs to torchrun's summary. Each entry there ends with its exit code.
bool JobLogParser::parse_launcher_entry(Process& process, const CurrentLine& line) {
  static const Pattern entry(R"(^(time|host|rank|exitcode) +: (-?[\w.-]+))");
  if (line.text.starts_with("Root Cause (first observed")) {
    launcher_entry_ = {.is_first = true};
    return true;
  }
  const Match match = entry.find(line.text);
  if (match[1] == "time") {
    launcher_entry_.time = line.layout.time(line.text);
  } else if (match[1] == "host") {
    launcher_entry_.host = paste::short_host_name(match[2]);
  } else if (match[1] == "rank") {
    launcher_entry_.rank = match.whole(2);
  } else if (match && launcher_entry_.rank) {
    const LauncherEntry ended = std::exchange(launcher_entry_, {});
    if (log_.hosts.size() < kMostProcesses) {
      log_.hosts[*ended.rank] = ended.host;
    }
    // torchrun has reported the same exit in these words, but with only the local rank. Using that line's signature
    // makes the two one event.
    const std::string earlier_line = fmt::format("failed (exitcode: {})", match[2]);
    if (const auto exit = match_signature(earlier_line, false); exit && ended.is_first) {
      LogEvent event = make_event(line.text, ended.rank, ended.host);
      event.is_first_exit = true;
      event.time = ended.time;
      apply_signature(*exit, event);
      add_event(process, std::move(event));
    }
  }
  return match.found;
}

JobLog JobLogParser::finish() {
  // In the order of their names, so that the result does not depend on the hash table.
  std::map<std::string_view, Process*> cut_off;
  for (auto& [name, process] : processes_) {
    if (process.cut_traceback && !process.is_in_harmless_traceback && !process.is_in_warning) {
      cut_off[name] = &process;
    }
  }
  for (const auto& [name, process] : cut_off) {
    attach_stack(process->traceback.release_stack(), *process->cut_traceback);
    events_.add(std::move(*process->cut_traceback));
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
