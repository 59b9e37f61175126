#include "formats/paste/reader.hpp"

#include <algorithm>

#include "base/strings/phrase_finder.hpp"
#include "base/strings/secrets.hpp"
#include "base/text.hpp"
#include "formats/joblog/job_log_parser.hpp"
#include "formats/paste/log_prefix.hpp"
#include "formats/paste/stream.hpp"
#include "formats/serving/server_output.hpp"

namespace gpusleuth::paste {
namespace {

constexpr size_t kMostHosts = 32768;
constexpr size_t kMostTasks = 4096;
constexpr size_t kLinesAfterKnownOutput = 20;

// A task's facts stand under a name that no host has, until it is known whether tasks are hosts.
std::string key_of_task(std::string_view task) {
  std::string key = fmt::format("\n{}", task);
  std::ranges::replace(key, '.', '\n');
  return key;
}

// What a node has once, so that a second task's would overwrite the first's.
bool describes_a_node(const Facts& facts) {
  return !facts.gpus.empty() || !facts.ports.empty() || !facts.pci.empty() || !facts.events.empty() ||
         !facts.driver_problems.empty() || facts.kernel_log || facts.topology || facts.peer_access || facts.diag_ran;
}

// A line without any of these means nothing in the midst of a job's output.
const PhraseFinder& telling_phrases(const joblog::JobLogParser& job_log) {
  const auto make_finder = [](bool has_diverged) {
    std::vector<std::string_view> phrases = joblog::JobLogParser::telling_phrases(has_diverged);
    std::ranges::copy(
        split("NCCL INFO|NCCL WARN|ProcessGroupNCCL|NVIDIA-SMI|NVSMI LOG|nvidia-smi|rocm-smi|amd-smi|"
              "ROCm System|NVRM: |amdgpu|PCIe Bus Error|nThread|DCGM_FI|gpusleuth|NCCL version|Job summary|"
              "nvidia-container|NVIDIA Driver|(error 80|initialize CUDA|initialize NVML|version "
              "mismatch|/dev/kfd|fabricmanager|gres/gpu|XidCritical",
              '|'),
        std::back_inserter(phrases));
    std::ranges::copy(split(OwnReport::kPhrases, '|'), std::back_inserter(phrases));
    std::ranges::copy(split(kServerLogPhrases, '|'), std::back_inserter(phrases));
    return PhraseFinder(std::move(phrases));
  };
  static const PhraseFinder usual = make_finder(false);
  static const PhraseFinder after_divergence = make_finder(true);
  if (job_log.has_diverged()) {
    return after_divergence;
  }
  return usual;
}

}  // namespace

Reader::Reader(std::string path, double now, std::optional<double> since)
    : file_{.input = {std::move(path)}, .since = since, .now = now},
      job_log_(std::make_unique<joblog::JobLogParser>(file_.input.path, now, since)) {}

Reader::~Reader() = default;

Status Reader::feed(std::string_view bytes) {
  lines_.feed(bytes);
  return take_lines().and_then([&] { return check_size(); });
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

Status Reader::take_lines() {
  constexpr size_t kLinesBetweenChecks = 1024;
  size_t unchecked = 0;
  for (std::string_view raw; lines_.next(raw);) {
    if (skimming_ != nullptr && skimming_->skim({raw, file_.input.path, lines_.line_number()})) {
      ++file_.input.lines;
      continue;
    }
    take_drawings(raw);
    skip_ordinary_job_output();
    // A check looks at every host.
    if (++unchecked >= kLinesBetweenChecks + file_.hosts.size()) {
      unchecked = 0;
      if (Status sized = check_size(); !sized) {
        return sized;
      }
    }
  }
  return {};
}

// Nearly all of a long training log is progress. Once that is plain, only the lines with a telling phrase are read, and
// the one that spans two pieces, which keeps the loss and the step times in view.
bool Reader::may_skip() const {
  constexpr size_t kBytesReadWhole = size_t{512} << 10U;
  return unknown_bytes_ >= kBytesReadWhole && lines_wanted_ == 0 && !job_log_->wants_next_line() &&
         job_log_->is_job_log();
}

void Reader::skip_ordinary_job_output() {
  if (!may_skip()) {
    return;
  }
  const size_t lines = lines_.skip(telling_phrases(*job_log_).find_first(lines_.ahead()));
  file_.input.lines += lines;
  job_log_->note_passed_over(lines);
}

// A progress bar redraws itself after a carriage return, and an error may follow its last drawing.
void Reader::take_drawings(std::string_view raw) {
  const std::optional<std::string> of_docker = docker_log_text(raw);
  if (of_docker) {
    raw = *of_docker;
  }
  for (size_t end = raw.find('\r'); end != std::string_view::npos; end = raw.find('\r')) {
    take_line(raw.substr(0, end));
    raw.remove_prefix(end + 1);
    if (may_skip()) {
      raw.remove_prefix(raw.substr(0, telling_phrases(*job_log_).find_first(raw)).rfind('\r') + 1);
    }
  }
  take_line(raw);
}

void Reader::take_line(std::string_view raw) {
  std::string_view plain = plain_text(raw, buffer_);
  // No parser sees a secret, so none can quote one.
  if (holds_secret(plain)) {
    buffer_ = mask_secrets(plain);
    plain = buffer_;
  }
  const Carried carried = unwrap_carriers(plain.substr(0, plain.find_last_not_of("\r \t") + 1), command_);
  const std::string_view text = trim(carried.text);
  if (text.empty() || own_report_.owns(carried.text)) {
    return;
  }
  ++file_.input.lines;
  job_log_->parse(carried, lines_.line_number());
  if (!take_boundary(carried, text)) {
    take_output(carried, text);
  }
}

// Returns whether the line only ends one command's output, or one host's.
bool Reader::take_boundary(const Carried& carried, std::string_view text) {
  constexpr size_t kLongestCommand = 4096;
  if (const auto prompt = parse_prompt(text)) {
    // A fence may stand between a command and its output.
    if (is_fence(text) && hosts_.empty() && tasks_.empty()) {
      return true;
    }
    std::string command(prompt->command.substr(0, kLongestCommand));
    if (!carried.task.empty() && carried.host.empty() && prompt->host.empty()) {
      restart_task(carried.task, std::move(command));
      return true;
    }
    restart(carried.host, std::move(command));
    if (!prompt->host.empty()) {
      prompt_host_ = prompt->host;
    }
    remote_host_ = prompt->remote_host();
    return true;
  }
  if (text.starts_with("uname: Linux ")) {
    restart(carried.host, "");
    if (carried.host.empty()) {
      prompt_host_ = cut(text.substr(13), " ").first;
    }
    return true;
  }
  const bool of_banner = banner_.parse_line(text);
  if (!banner_.host().empty()) {
    restart("", command_);
    remote_host_ = banner_.host();
  }
  return of_banner;
}

void Reader::take_output(const Carried& carried, std::string_view text) {
  Input& input = file_.input;
  if (text.starts_with("Start of NVIDIA bug report") && std::ranges::count(input.formats, "bug-report") == 0) {
    input.formats.emplace_back("bug-report");
  }
  Line line{text, input.path, lines_.line_number(), carried.text.size() - text.size()};
  // A container's time serves for a kernel message that has none.
  if (!carried.time.empty() && contains_any(text, "NVRM:|amdgpu 0|amdgpu: ") && !has_log_prefix(text) &&
      !contains(text, "kernel: ")) {
    line.text = dated_line_ = fmt::format("{} {}", carried.time, text);
  }
  // The test's own error lines start with a host, and belong to the table around them.
  const std::string_view host = text.starts_with("Test ") ? "" : carried.host;
  const bool understood = host.empty() ? take_local(carried.task, line) : stream_of_host(host).parse_line(line);
  if (host.empty() && carried.task.empty() && !above_is_of_task_) {
    skimming_ = above_;
  } else {
    skimming_ = nullptr;
  }
  const bool is_filler = text.find_first_not_of("-=+*#.[]| ") == std::string_view::npos;
  if (!understood && !is_filler && ++input.lines_not_understood == 1) {
    input.first_not_understood = line.number;
  }
  if (!understood) {
    unknown_bytes_ += text.size();
    lines_wanted_ -= std::min<size_t>(lines_wanted_, 1);
  } else if (!is_of_job_log(text)) {
    lines_wanted_ = kLinesAfterKnownOutput;
  }
}

// Each task has parsers of its own, but a job's log and a test's errors are read as one.
bool Reader::take_local(std::string_view task, const Line& line) {
  const bool of_task = !task.empty();
  const std::string_view text = line.text;
  const bool of_job = of_task || !tasks_.empty()
                          ? is_of_job_log(text) || text.starts_with("Test ") || contains(text, ": Test ")
                          : contains(text, "NCCL ");
  Stream& stream = of_job && lead_ != nullptr && !(of_task && is_torn_row(text))
                       ? *lead_
                       : (of_task ? stream_of_task(task) : stream_of_host(""));
  const bool understood = stream.parse_line(line);
  if (lead_ == nullptr && understood && (of_task || of_job)) {
    lead_ = &stream;
  }
  // The rest of a wrapped line has no prefix, and that of a torn one may seem to have one.
  if (!understood && above_ != nullptr && above_ != &stream && above_is_of_task_ != of_task &&
      above_->parse_line(line)) {
    return true;
  }
  above_ = &stream;
  above_is_of_task_ = of_task;
  return understood;
}

Stream& Reader::stream_of_host(std::string_view host) {
  auto stream = hosts_.find(host);
  if (stream == hosts_.end()) {
    const std::string name(host.empty() ? (remote_host_.empty() ? prompt_host_ : remote_host_) : host);
    stream = hosts_.emplace(host, std::make_unique<Stream>(file_, name, command_)).first;
  }
  return *stream->second;
}

Stream& Reader::stream_of_task(std::string_view task) {
  auto stream = tasks_.find(task);
  if (stream == tasks_.end()) {
    if (tasks_.size() == kMostTasks) {
      Section(file_, "", "").note(fmt::format("tasks beyond {} are not kept apart", kMostTasks));
      return stream_of_host("");
    }
    stream = tasks_.emplace(task, std::make_unique<Stream>(file_, key_of_task(task), command_)).first;
  }
  return *stream->second;
}

// With set -x, each task shows its commands as it comes to them.
void Reader::restart_task(std::string_view task, std::string command) {
  command_ = std::move(command);
  stream_of_task(task).restart(command_);
}

// Tasks are of the host where the command was typed, unless several describe a node.
void Reader::end_tasks() {
  std::vector<std::pair<std::string_view, Facts>> told;
  for (const auto& [task, stream] : tasks_) {
    stream->finish();
    if (auto entry = file_.hosts.extract(key_of_task(task))) {
      told.emplace_back(task, std::move(entry.mapped()));
    }
  }
  const bool apart = std::ranges::count_if(told, [](const auto& one) { return describes_a_node(one.second); }) > 1;
  const std::string common = short_host_name(remote_host_.empty() ? prompt_host_ : remote_host_);
  for (auto& [task, facts] : told) {
    if (apart || file_.hosts.contains(name_of_task(task))) {
      facts.host = name_of_task(task);
    } else {
      facts.host = common;
    }
    Facts& host = file_.hosts[facts.host];
    host.absorb(std::move(facts));
  }
  tasks_.clear();
  lead_ = above_ = nullptr;
}

// What pdsh prints belongs to the command at the local prompt, which thus ends every host's output.
void Reader::restart(std::string_view prefix_host, std::string command) {
  skimming_ = nullptr;
  const auto [first, last] =
      prefix_host.empty() ? std::pair(hosts_.begin(), hosts_.end()) : hosts_.equal_range(prefix_host);
  std::for_each(first, last, [](const auto& entry) { entry.second->finish(); });
  hosts_.erase(first, last);
  if (prefix_host.empty()) {
    end_tasks();
  }
  command_ = std::move(command);
}

void Reader::finish_job_log() {
  if (!job_log_->is_job_log()) {
    return;
  }
  JobLog log = job_log_->finish();
  Input& input = file_.input;
  const bool has_cause = std::ranges::any_of(log.events, [](const LogEvent& event) {
    return event.is_exception ||
           (event.has_role(LogSignature::Role::cause) && event.certainty != LogEvent::Certainty::warning);
  });
  const bool has_death = std::ranges::count(log.events, LogEvent::Certainty::fatal, &LogEvent::certainty) > 0;
  const bool is_of_test = std::ranges::any_of(file_.hosts, [](const auto& host) {
    return !host.second.collective_tests.empty() || !host.second.copy_tests.empty() ||
           !host.second.copy_faults.empty() || !host.second.rdma_tests.empty();
  });
  const bool is_of_node = std::ranges::any_of(
      input.formats, [](const std::string& format) { return !is_one_of(format, "nccl-log vllm-log sglang-log"); });
  // A test's failure is judged as that test's. A tool's output may look like work.
  if (is_of_test && !has_cause) {
    if (has_death && input.lines_not_understood > 0) {
      input.is_incomplete = true;
    }
    return;
  }
  if (is_of_node && log.events.empty() && log.end.work_lines <= input.lines - input.lines_not_understood &&
      input.lines_not_understood < kLinesAfterKnownOutput) {
    return;
  }
  // A job at work that sees some of a node's GPUs has been given just those.
  for (auto& [name, facts] : file_.hosts) {
    if (log.end.work_lines > 0 && value_of(facts.app.torch_devices) > 0) {
      facts.app.torch_devices.reset();
    }
  }
  // A job may print anything.
  input.lines_not_understood = input.first_not_understood = 0;
  const std::string host = file_.hosts.size() == 1 ? file_.hosts.begin()->first : "";
  Section(file_, host, "").facts("job-log").jobs.logs.push_back(std::make_shared<const JobLog>(std::move(log)));
}

ParsedFile Reader::finish() {
  lines_.close();
  for (std::string_view last; lines_.next(last);) {
    take_drawings(last);
  }
  restart("", "");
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
  return reader.feed(text).map([&] { return reader.finish(); });
}

}  // namespace gpusleuth::paste
