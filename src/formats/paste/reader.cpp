#include "formats/paste/reader.hpp"

#include <algorithm>

#include "base/strings/secrets.hpp"
#include "base/text.hpp"
#include "formats/joblog/job_log_parser.hpp"
#include "formats/paste/host/setup_messages.hpp"
#include "formats/paste/log_prefix.hpp"
#include "formats/paste/network/nccl_log.hpp"
#include "formats/paste/section_reader.hpp"

namespace gpusleuth::paste {
namespace {

constexpr size_t kMostHosts = 32768;
constexpr size_t kMostTasks = 4096;
constexpr size_t kLinesAfterToolOutput = 20;

// Until a file has so many bytes that are no tool's output, every line goes to all parsers.
constexpr size_t kBytesBeforeRoutes = size_t{32} << 10U;
// Until it has so many of a job's output, or of NCCL's log, no line of them is skipped.
constexpr size_t kBytesBeforeSkipping = size_t{512} << 10U;
// Once so many new shapes of line in a long job log were of no tool, a tool's output is known only by its heading.
constexpr size_t kMostShapesTried = 1024;

// Until it is known whether the tasks are on different hosts, a task's facts are stored under a name that no host has.
std::string key_of_task(std::string_view task) {
  std::string key = fmt::format("\n{}", task);
  std::ranges::replace(key, '.', '\n');
  return key;
}

// Whether the facts hold something that a node has only once, so that a second task's would overwrite the first's.
bool describes_a_node(const Facts& facts) {
  return !facts.gpus.empty() || !facts.ports.empty() || !facts.pci.empty() || !facts.events.empty() ||
         !facts.driver_problems.empty() || facts.kernel_log || facts.topology || facts.peer_access || facts.diag_ran;
}

bool has_test_results(const Facts& facts) {
  return !facts.collective_tests.empty() || !facts.copy_tests.empty() || !facts.copy_faults.empty() ||
         !facts.rdma_tests.empty();
}

bool shows_cause_of_failure(const LogEvent& event) {
  return event.is_exception ||
         (event.has_role(LogSignature::Role::cause) && event.certainty != LogEvent::Certainty::warning);
}

bool is_kernel_message_without_time(std::string_view text) {
  return contains_any(text, "NVRM:|amdgpu 0|amdgpu: ") && !has_log_prefix(text) && !contains(text, "kernel: ");
}

}  // namespace

Reader::Reader(std::string path, double now, std::optional<double> since)
    : file_{.input = {std::move(path)}, .since = since, .now = now},
      job_log_(std::make_unique<joblog::JobLogParser>(file_.input.path, now, since)) {}

Reader::~Reader() = default;

Status Reader::feed(std::string_view bytes) {
  lines_.feed(bytes);
  if (Status read = read_available_lines(); !read) {
    return read;
  }
  return check_size();
}

Status Reader::check_size() const {
  if (std::max(file_.hosts.size(), hosts_.size()) > kMostHosts) {
    return fail("{} names more than {} hosts; pass fewer at a time", file_.input.path, kMostHosts);
  }
  if (std::ranges::any_of(file_.hosts, [](const auto& host) { return host.second.is_overfull(); })) {
    return fail("{} lists more devices or test results than one host can have; split it by host", file_.input.path);
  }
  return {};
}

Status Reader::read_available_lines() {
  constexpr size_t kLinesBetweenChecks = 1024;
  size_t unchecked = 0;
  for (std::string_view raw; lines_.next(raw);) {
    if (raw_line_section_ != nullptr &&
        raw_line_section_->parse_raw_line({raw, file_.input.path, lines_.line_number()})) {
      ++file_.input.lines;
      continue;
    }
    read_redrawn_line(raw);
    // A line of NCCL's log is usually followed by another, so there would be nothing to skip.
    if (last_nccl_width_ == 0 && may_skip()) {
      const size_t skipped = lines_.skip(skippable_bytes(lines_.ahead()));
      file_.input.lines += skipped;
      job_log_->count_skipped_lines(skipped);
    }
    // A check looks at every host, so with more hosts it is made less often.
    if (++unchecked >= kLinesBetweenChecks + file_.hosts.size()) {
      unchecked = 0;
      if (Status sized = check_size(); !sized) {
        return sized;
      }
    }
  }
  return {};
}

// A progress bar redraws itself after a carriage return, and an error may follow its last drawing. So each drawing is
// read as a line of its own.
void Reader::read_redrawn_line(std::string_view raw) {
  const std::optional<std::string> of_docker = docker_log_text(raw);
  if (of_docker) {
    raw = *of_docker;
  }
  for (size_t end = raw.find('\r'); end != std::string_view::npos; end = raw.find('\r')) {
    read_line(raw.substr(0, end));
    raw.remove_prefix(end + 1);
    if (may_skip()) {
      raw.remove_prefix(skippable_bytes(raw));
    }
  }
  read_line(raw);
}

void Reader::read_line(std::string_view raw) {
  if (raw.empty()) {
    return;
  }
  widest_line_ = std::max(widest_line_, raw.size());
  // The lines of a banner and of our own report are known by the line before them, so they have no route.
  const bool uses_routes = unrecognised_bytes_ + nccl_bytes_ + server_bytes_ >= kBytesBeforeRoutes &&
                           !banner_.is_open() && !own_report_.is_inside_report();
  if (uses_routes && read_by_route(raw)) {
    return;
  }
  std::string_view plain = plain_text(raw, cleaned_line_);
  if (uses_routes && plain.size() != raw.size() && read_by_route(plain)) {
    return;
  }
  // No parser sees a secret, so none can quote one.
  if (holds_secret(plain)) {
    cleaned_line_ = mask_secrets(plain);
    plain = cleaned_line_;
  }
  const RelayedLine relayed = strip_relay_prefixes(without_trailing_blanks(plain), command_);
  const std::string_view text = trim(relayed.text);
  if (text.empty() || own_report_.is_report_line(relayed.text)) {
    return;
  }
  ++file_.input.lines;
  job_log_->parse(relayed, lines_.line_number());
  last_nccl_width_ = 0;
  if (read_boundary(relayed, text)) {
    return;
  }
  if (read_tool_output(relayed, text)) {
    if (is_nccl_line(text)) {
      last_nccl_width_ = plain.size();
    }
  } else if (uses_routes && tool_lines_expected_ == 0) {
    LineRoute& route = routes_.get(plain, [&](std::string_view line) { return find_route(line, command_); });
    if (route.kind == LineRoute::Kind::untried) {
      route.kind = LineRoute::Kind::job_log;
      if (is_long_job_log()) {
        ++shapes_tried_;
      }
    }
  }
}

bool Reader::is_long_job_log() const { return unrecognised_bytes_ >= kBytesBeforeSkipping && job_log_->is_job_log(); }

// Nearly all of a long training log is progress. Once that is clear, only the lines with a significant phrase are read,
// and also each line that spans two pieces, which gives a sample of the loss and the step times.
bool Reader::may_skip() const { return tool_lines_expected_ == 0 && !job_log_->wants_next_line() && is_long_job_log(); }

// Returns the size of the whole lines and drawings that come before the first significant phrase.
size_t Reader::skippable_bytes(std::string_view text) const {
  size_t size = phrases_worth_reading(job_log_->has_diverged()).find_first(text);
  while (size > 0 && text[size - 1] != '\n' && text[size - 1] != '\r') {
    --size;
  }
  return size;
}

// Gives the line to those parsers that lines of its shape need. Returns false, and does nothing, if it needs them all.
bool Reader::read_by_route(std::string_view line) {
  if (nccl_bytes_ >= kBytesBeforeSkipping && !job_log_->wants_next_line() && is_ignorable_nccl_info(line)) {
    ++file_.input.lines;
    last_nccl_width_ = line.size();
    return true;
  }
  const LineRoute& route = routes_.get(line, [&](std::string_view text) { return find_route(text, command_); });
  if (route.kind == LineRoute::Kind::nccl_log) {
    return read_nccl_line_by_route(line, route);
  }
  if (route.kind == LineRoute::Kind::server_log) {
    return read_server_line_by_route(line, route);
  }
  // A terminal wraps at one width, so only a line that is nearly the widest can go on in the next.
  constexpr size_t kLongestWrappedWord = 20;
  const bool may_be_wrapped_rest = last_nccl_width_ > 0 && last_nccl_width_ + kLongestWrappedWord >= widest_line_;
  const bool is_job_output = route.kind == LineRoute::Kind::job_log ||
                             (route.kind == LineRoute::Kind::untried && shapes_tried_ >= kMostShapesTried);
  if (!is_job_output || tool_lines_expected_ > 0 || may_be_wrapped_rest) {
    return false;
  }
  const RelayedLine relayed{route.text.in(line), route.host.in(line), route.task.in(line)};
  if (!relayed.host.empty()) {
    // Each host that is named counts towards the limit.
    section_of_host(relayed.host);
  }
  ++file_.input.lines;
  job_log_->parse(relayed, lines_.line_number());
  count_unrecognised(trim(relayed.text));
  last_nccl_width_ = 0;
  return true;
}

bool Reader::read_nccl_line_by_route(std::string_view line, const LineRoute& route) {
  const RelayedLine relayed{route.text.in(line), route.host.in(line), route.task.in(line)};
  SectionReader* section = job_section_;
  if (!relayed.host.empty()) {
    section = &section_of_host(relayed.host);
  }
  if (section == nullptr || !section->is_in_nccl_log()) {
    return false;
  }
  if (relayed.host.empty()) {
    previous_section_ = section;
    previous_was_of_task_ = !relayed.task.empty();
  }
  ++file_.input.lines;
  if (!route.is_plain_nccl_info || nccl_bytes_ < kBytesBeforeSkipping || job_log_->wants_next_line()) {
    job_log_->parse(relayed, lines_.line_number());
  }
  section->parse_known_line({trim(relayed.text), file_.input.path, lines_.line_number()});
  nccl_bytes_ += relayed.text.size();
  last_nccl_width_ = line.size();
  return true;
}

bool Reader::read_server_line_by_route(std::string_view line, const LineRoute& route) {
  const RelayedLine relayed{route.text.in(line), route.host.in(line), route.task.in(line)};
  SectionReader* section = nullptr;
  if (relayed.host.empty() && !relayed.task.empty()) {
    section = &section_of_task(relayed.task);
  } else {
    section = &section_of_host(relayed.host);
  }
  if (!section->is_in_server_log()) {
    return false;
  }
  ++file_.input.lines;
  job_log_->parse(relayed, lines_.line_number());
  section->parse_known_line({trim(relayed.text), file_.input.path, lines_.line_number()});
  count_line_after_tool_output();
  last_nccl_width_ = 0;
  return true;
}

// Returns whether the line is a prompt or a banner, which only separates one command's or host's output from the next.
bool Reader::read_boundary(const RelayedLine& relayed, std::string_view text) {
  constexpr size_t kLongestCommand = 4096;
  constexpr std::string_view kUnameInBugReport = "uname: Linux ";
  if (const auto prompt = parse_prompt(text)) {
    // Markdown's code fence may stand between a command and its output.
    if (is_fence(text) && hosts_.empty() && tasks_.empty()) {
      return true;
    }
    std::string command(prompt->command.substr(0, kLongestCommand));
    // With set -x, each task shows its commands as it comes to them.
    if (!relayed.task.empty() && relayed.host.empty() && prompt->host.empty()) {
      set_command(std::move(command));
      section_of_task(relayed.task).restart(command_);
      return true;
    }
    start_command(relayed.host, std::move(command));
    if (!prompt->host.empty()) {
      prompt_host_ = prompt->host;
    }
    remote_host_ = prompt->remote_host();
    return true;
  }
  if (text.starts_with(kUnameInBugReport)) {
    start_command(relayed.host, "");
    if (relayed.host.empty()) {
      prompt_host_ = cut(text.substr(kUnameInBugReport.size()), " ").first;
    }
    return true;
  }
  const bool is_of_banner = banner_.parse_line(text);
  if (!banner_.host().empty()) {
    start_command("", command_);
    remote_host_ = banner_.host();
  }
  return is_of_banner;
}

// Offers the line to the parsers of its section. Returns whether one of them understood it.
bool Reader::read_tool_output(const RelayedLine& relayed, std::string_view text) {
  Input& input = file_.input;
  if (text.starts_with("Start of NVIDIA bug report") && std::ranges::count(input.formats, "bug-report") == 0) {
    input.formats.emplace_back("bug-report");
  }
  Line line{text, input.path, lines_.line_number(), relayed.text.size() - text.size()};
  if (!relayed.time.empty() && is_kernel_message_without_time(text)) {
    dated_line_ = fmt::format("{} {}", relayed.time, text);
    line.text = dated_line_;
  }

  // The error lines of nccl-tests start with a host too, but they belong to the table around them.
  const bool has_host = !relayed.host.empty() && !text.starts_with("Test ");
  bool understood = false;
  SectionReader* section = nullptr;
  if (has_host) {
    section = &section_of_host(relayed.host);
    understood = section->parse_line(line);
  } else {
    understood = read_line_without_host(relayed.task, line);
    section = previous_section_;
  }
  const bool has_no_prefix = !has_host && relayed.task.empty() && !previous_was_of_task_;
  raw_line_section_ = has_no_prefix ? section : nullptr;

  if (understood && section->is_in_server_log()) {
    server_bytes_ += text.size();
  }

  // Decide how many of the next lines must go to all parsers.
  if (!understood) {
    count_unrecognised(text);
  } else if (is_nccl_line(text)) {
    nccl_bytes_ += text.size();
  } else if (!section->is_in_nccl_log() || is_setup_message(text)) {
    tool_lines_expected_ = kLinesAfterToolOutput;
  } else if (text == kNcclLastError) {
    tool_lines_expected_ = std::max<size_t>(tool_lines_expected_, 1);
  } else {
    count_line_after_tool_output();
  }
  return understood;
}

// Each task has a section of its own, but all tasks share one for NCCL's log and for the errors of nccl-tests.
bool Reader::read_line_without_host(std::string_view task, const Line& line) {
  const bool is_of_task = !task.empty();
  const std::string_view text = line.text;
  bool is_of_whole_job = contains(text, "NCCL ");
  if (is_of_task || !tasks_.empty()) {
    is_of_whole_job = is_nccl_line(text) || text.starts_with("Test ") || contains(text, ": Test ");
  }
  SectionReader* section = nullptr;
  if (is_of_whole_job && job_section_ != nullptr && !(is_of_task && is_torn_row(text))) {
    section = job_section_;
  } else if (is_of_task) {
    section = &section_of_task(task);
  } else {
    section = &section_of_host("");
  }
  const bool understood = section->parse_line(line);
  if (job_section_ == nullptr && understood && (is_of_task || is_of_whole_job)) {
    job_section_ = section;
  }
  // The rest of a wrapped line has no prefix, and the rest of a torn one may seem to have one.
  if (!understood && previous_section_ != nullptr && previous_section_ != section &&
      previous_was_of_task_ != is_of_task && previous_section_->parse_line(line)) {
    return true;
  }
  previous_section_ = section;
  previous_was_of_task_ = is_of_task;
  return understood;
}

void Reader::count_unrecognised(std::string_view text) {
  constexpr std::string_view kFiller = "-=+*#.[]| ";
  const bool is_filler = std::ranges::all_of(text, [&](char c) { return std::ranges::count(kFiller, c) > 0; });
  if (!is_filler && ++file_.input.lines_not_understood == 1) {
    file_.input.first_not_understood = lines_.line_number();
  }
  unrecognised_bytes_ += text.size();
  count_line_after_tool_output();
}

void Reader::count_line_after_tool_output() {
  if (tool_lines_expected_ > 0) {
    --tool_lines_expected_;
  }
}

SectionReader& Reader::section_of_host(std::string_view host) {
  auto section = hosts_.find(host);
  if (section == hosts_.end()) {
    std::string name(host);
    if (name.empty()) {
      name = host_of_command();
    }
    section = hosts_.emplace(host, std::make_unique<SectionReader>(file_, std::move(name), command_)).first;
  }
  return *section->second;
}

SectionReader& Reader::section_of_task(std::string_view task) {
  auto section = tasks_.find(task);
  if (section == tasks_.end()) {
    if (tasks_.size() == kMostTasks) {
      OutputSection(file_, "", "")
          .note(fmt::format("it has more than {} tasks, and the output of the later ones is read as that of one task",
                            kMostTasks));
      return section_of_host("");
    }
    section = tasks_.emplace(task, std::make_unique<SectionReader>(file_, key_of_task(task), command_)).first;
  }
  return *section->second;
}

const std::string& Reader::host_of_command() const {
  if (remote_host_.empty()) {
    return prompt_host_;
  }
  return remote_host_;
}

void Reader::set_command(std::string command) {
  command_ = std::move(command);
  // Some parsers know a line only by the command above it.
  routes_.clear();
}

// Finishes the section of `prefix_host`. A prompt without a prefix is the local one, and finishes every host's section,
// since all that pdsh prints belongs to one local command.
void Reader::start_command(std::string_view prefix_host, std::string command) {
  raw_line_section_ = nullptr;
  if (prefix_host.empty()) {
    for (const auto& [host, section] : hosts_) {
      section->finish();
    }
    hosts_.clear();
    finish_tasks();
  } else if (const auto section = hosts_.find(prefix_host); section != hosts_.end()) {
    section->second->finish();
    hosts_.erase(section);
  }
  set_command(std::move(command));
}

// The tasks' facts go to the host on which the command ran. If several tasks describe a node, each counts as a host.
void Reader::finish_tasks() {
  std::vector<std::pair<std::string_view, Facts>> facts_of_tasks;
  for (const auto& [task, section] : tasks_) {
    section->finish();
    if (auto entry = file_.hosts.extract(key_of_task(task))) {
      facts_of_tasks.emplace_back(task, std::move(entry.mapped()));
    }
  }
  const bool are_hosts =
      std::ranges::count_if(facts_of_tasks, [](const auto& entry) { return describes_a_node(entry.second); }) > 1;
  const std::string common_host = short_host_name(host_of_command());
  for (auto& [task, facts] : facts_of_tasks) {
    if (are_hosts || file_.hosts.contains(name_of_task(task))) {
      facts.host = name_of_task(task);
    } else {
      facts.host = common_host;
    }
    Facts& host = file_.hosts[facts.host];
    host.absorb(std::move(facts));
  }
  tasks_.clear();
  job_section_ = nullptr;
  previous_section_ = nullptr;
}

// Adds the job's log to the facts, unless the file is better explained as the output of a test or of a tool.
void Reader::finish_job_log() {
  if (!job_log_->is_job_log()) {
    return;
  }
  JobLog log = job_log_->finish();
  Input& input = file_.input;

  // A test that failed is judged by the rules for that test, unless the log shows a cause.
  const bool is_of_test =
      std::ranges::any_of(file_.hosts, [](const auto& host) { return has_test_results(host.second); });
  if (is_of_test && std::ranges::none_of(log.events, shows_cause_of_failure)) {
    if (std::ranges::any_of(log.events, &LogEvent::is_fatal) && input.lines_not_understood > 0) {
      input.is_incomplete = true;
    }
    return;
  }
  // A tool's output may look like a job's progress.
  const bool is_of_node = std::ranges::any_of(
      input.formats, [](const std::string& format) { return !is_one_of(format, "nccl-log vllm-log sglang-log"); });
  if (is_of_node && log.events.empty() && log.end.work_lines <= input.lines - input.lines_not_understood &&
      input.lines_not_understood < kLinesAfterToolOutput) {
    return;
  }

  // A running job that sees only some of a node's GPUs has been given just those, which is no fault.
  for (auto& [name, facts] : file_.hosts) {
    if (log.end.work_lines > 0 && value_of(facts.app.torch_devices) > 0) {
      facts.app.torch_devices.reset();
    }
  }
  // A job may print anything, so no line counts as not understood.
  input.lines_not_understood = 0;
  input.first_not_understood = 0;
  std::string host;
  if (file_.hosts.size() == 1) {
    host = file_.hosts.begin()->first;
  }
  OutputSection(file_, host, "").facts("job-log").jobs.logs.push_back(std::make_shared<const JobLog>(std::move(log)));
}

ParsedFile Reader::finish() {
  lines_.close();
  for (std::string_view last; lines_.next(last);) {
    read_redrawn_line(last);
  }
  start_command("", "");
  finish_job_log();
  if (!lines_.is_text()) {
    file_.input.notes.emplace_back("it is not text; of packed files, only gzip and tar are read");
  } else if (lines_.first_cut() > 0) {
    file_.input.notes.push_back(fmt::format("line {} is cut at 4 MiB", lines_.first_cut()));
    file_.input.is_incomplete = true;
  }
  return std::move(file_);
}

Result<ParsedFile> read_text(std::string path, std::string_view text, double now) {
  Reader reader(std::move(path), now);
  if (Status fed = reader.feed(text); !fed) {
    return fail(fed.error());
  }
  return reader.finish();
}

}  // namespace gpusleuth::paste
