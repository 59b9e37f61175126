#include "agent/jobs/process_sampler.hpp"

#include <sys/syscall.h>

#include <cerrno>
#include <set>

#include "agent/jobs/job_files.hpp"
#include "analysis/hangs/ranks.hpp"
#include "base/system/process_stat.hpp"
#include "formats/system/key_values.hpp"
#include "launch/client_commands.hpp"

namespace gpusleuth {
namespace {

// The time that the main thread has run, or waited for a CPU. It grows with every wake-up, however short.
double read_main_seconds(const Folder& process, const ProcessStat& stat) {
  const std::string schedule = process.start_of("schedstat", 128);
  const double nanoseconds =
      leading_number(schedule).value_or(0) + leading_number(cut(schedule, " ").second).value_or(0);
  if (nanoseconds > 0) {
    return nanoseconds / 1e9;
  }
  // Some kernels lack that file. There a wake-up counts as a microsecond, beside the CPU time of all threads.
  return stat.cpu_seconds + (find_number(process.text("status"), "voluntary_ctxt_switches").value_or(0) / 1e6);
}

double read_io_bytes(const Folder& process) {
  const std::string io = process.start_of("io", 512);
  double bytes = 0;
  for (const std::string_view key : {"rchar", "wchar", "read_bytes", "write_bytes"}) {
    bytes += find_number(io, key).value_or(0);
  }
  return bytes;
}

// For a process whose memory we may not read. PyTorch renames its main thread.
bool is_named_like_python(std::string_view name) {
  return name.starts_with("python") || name.starts_with("pt_") || is_one_of(name, "torchrun accelerate deepspeed");
}

}  // namespace

void ProcessSampler::identify(unsigned pid, const Folder& folder, Process& process) {
  process.variables = analysis::read_rank_variables(folder.read("environ").value_or(""));
  auto python = PythonProcess::open(pid, [this](unsigned wanted) { return access_.open_memory(wanted); });
  if (python) {
    process.is_unreadable_python = false;
    process.python = std::move(*python);
    return;
  }
  const Error& error = python.error();
  process.is_unreadable_python = error.code == ENOTSUP || (error.code == EPERM && is_named_like_python(process.name));
  if (!process.is_unreadable_python || !problem_.empty()) {
    return;
  }
  problem_ = "The job's Python stacks cannot be read, so neither a hang nor lost time can be traced to its line. ";
  if (error.code == EPERM) {
    problem_ += how_to_allow_reading();
  } else {
    problem_ += fmt::format("The reason: {}.", error.message);
  }
}

std::optional<MainThreadSample> ProcessSampler::read_main_thread(Process& process) {
  if (!process.python) {
    return std::nullopt;
  }
  auto sample = process.python->read_main_thread();
  if (sample) {
    return std::move(*sample);
  }
  if (sample.error().code != EAGAIN) {
    process.python.reset();
  }
  return std::nullopt;
}

std::optional<MainThreadSample> ProcessSampler::read_main_thread(unsigned pid) {
  const auto known = processes_.find(pid);
  if (known == processes_.end()) {
    return std::nullopt;
  }
  return read_main_thread(known->second);
}

std::string ProcessSampler::read_environment(unsigned pid) {
  const auto known = processes_.find(pid);
  if (known == processes_.end()) {
    return "";
  }
  std::optional<PythonProcess>& python = known->second.python;
  if (python) {
    return python->read_environment().value_or("");
  }
  return "";
}

std::string ProcessSampler::read_source_line(unsigned pid, const CodeLocation& frame) {
  const auto source = source_of(Folder(fmt::format("/proc/{}", pid)), frame.file);
  if (!source || frame.line == 0) {
    return "";
  }
  std::string_view rest = *source;
  for (unsigned line = 1; line < frame.line && !rest.empty(); ++line) {
    rest = cut(rest, "\n").second;
  }
  return std::string(trim(cut(rest, "\n").first));
}

void ProcessSampler::add_stack(Process& process) {
  constexpr size_t kMostStacks = 32;
  if (process.stacks.size() >= kMostStacks) {
    return;
  }
  if (auto sample = read_main_thread(process)) {
    process.stacks.push_back(std::move(sample->frames));
  }
}

void ProcessSampler::add_stacks(std::span<const unsigned> pids) {
  for (const unsigned pid : pids) {
    if (const auto known = processes_.find(pid); known != processes_.end()) {
      add_stack(known->second);
    }
  }
}

bool ProcessSampler::waits_on_standard_stream(unsigned pid) const {
  const std::string text = access_.read_system_call(pid).value_or("");
  std::string_view words = text;
  const auto call = parse_number<long>(consume_word(words));
  const auto first_argument = parse_number<uint64_t>(consume_word(words), 16);
  if (call == SYS_read || call == SYS_readv) {
    return first_argument == STDIN_FILENO;
  }
  if (call == SYS_write || call == SYS_writev) {
    return first_argument == STDOUT_FILENO || first_argument == STDERR_FILENO;
  }
  // readline waits in pselect6 with nfds = 1, which covers only standard input.
  return call == SYS_pselect6 && first_argument == 1;
}

std::shared_ptr<const std::string> ProcessSampler::source_of(const Folder& folder, const std::string& file) {
  constexpr size_t kMostFiles = 32;
  constexpr size_t kLargestFile = size_t{1} << 20U;
  if (const auto known = sources_.find(file); known != sources_.end()) {
    return known->second;
  }
  if (has_met_dead_mount_ || file.empty() || file.starts_with('<')) {
    return nullptr;
  }
  if (sources_.size() == kMostFiles) {
    sources_.clear();
  }
  const std::string_view base = file.starts_with('/') ? "root" : "cwd";
  auto text = read_job_file((folder / base).path(file), kLargestFile);
  has_met_dead_mount_ = !text && text.error().code == ETIMEDOUT;
  auto& source = sources_[file];
  if (text) {
    source = std::make_shared<const std::string>(std::move(*text));
  }
  return source;
}

std::vector<analysis::ProcessSample> ProcessSampler::read(std::span<const unsigned> pids, double time) {
  // A program may load Python, or become it, some time after its start.
  constexpr size_t kEarlyReads = 5;
  constexpr size_t kReadsBetweenTries = 20;
  std::map<unsigned, Process> running;
  std::vector<analysis::ProcessSample> samples;
  for (const unsigned pid : std::set(pids.begin(), pids.end())) {
    const Folder folder(fmt::format("/proc/{}", pid));
    const auto stat = read_process_stat(folder);
    if (!stat) {
      continue;
    }
    Process& process = running[pid];
    if (auto known = processes_.extract(pid); known && known.mapped().started == stat->started) {
      process = std::move(known.mapped());
    }
    process.started = stat->started;
    if (std::exchange(process.name, stat->name) != stat->name) {
      process.reads = 0;
    }
    // A launcher's child has its parent's variables until it calls exec.
    if (process.reads < kEarlyReads && process.python) {
      process.variables = analysis::read_rank_variables(folder.read("environ").value_or(""));
    } else if (!process.python && (process.reads < kEarlyReads || process.reads % kReadsBetweenTries == 0)) {
      identify(pid, folder, process);
    }
    ++process.reads;
    add_stack(process);

    analysis::ProcessSample& sample =
        samples.emplace_back(analysis::ProcessSample{.pid = pid,
                                                     .parent = stat->parent,
                                                     .state = stat->state,
                                                     .is_python = process.python || process.is_unreadable_python,
                                                     .is_client = is_client_program(stat->name),
                                                     .variables = process.variables,
                                                     .stacks = std::exchange(process.stacks, {})});
    const Totals now{time, stat->cpu_seconds + stat->reaped_cpu_seconds, read_main_seconds(folder, *stat),
                     read_io_bytes(folder)};
    if (const auto before = std::exchange(process.totals, now); before && time > before->time) {
      sample.cores = (now.cpu_seconds - before->cpu_seconds) / (time - before->time);
      sample.main_cores = (now.main_seconds - before->main_seconds) / (time - before->time);
      sample.io_bytes = std::max(now.io_bytes - before->io_bytes, 0.0);
    }
    sample.waits_on_standard_stream = sample.main_cores == 0 && stat->state == 'S' && waits_on_standard_stream(pid);
    if (!sample.stacks.empty() && !sample.stacks.back().empty()) {
      const std::string& file = sample.stacks.back().front().file;
      if (std::exchange(process.last_file, file) == file) {
        sample.source = source_of(folder, file);
      }
    }
  }
  processes_ = std::move(running);
  return samples;
}

}  // namespace gpusleuth
