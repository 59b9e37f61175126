#include "agent/jobs/job_inspector.hpp"

#include <unistd.h>

#include <deque>

#include "agent/jobs/flight_dumps.hpp"
#include "agent/jobs/job_ending.hpp"
#include "agent/jobs/job_findings.hpp"
#include "agent/jobs/output_watch.hpp"
#include "agent/jobs/process_sampler.hpp"
#include "agent/jobs/ras_query.hpp"
#include "analysis/hangs/hang_detector.hpp"
#include "base/log.hpp"
#include "base/strings/timestamp.hpp"
#include "formats/joblog/stack_lines.hpp"
#include "model/findings/job_verdict.hpp"
#include "model/jobs/job_log.hpp"
#include "sources/job/job_cgroup.hpp"

namespace gpusleuth {
namespace {

using StandstillKind = analysis::Standstill::Kind;

std::optional<double> optional_seconds(std::optional<Duration> duration) {
  if (!duration) {
    return std::nullopt;
  }
  return to_seconds(*duration);
}

// Prints a message among the job's output, with the prefix that marks it as ours.
void print_own_line(std::string_view sentences) { log::info("{}{}", kOwnLinePrefix, sentences); }

// Each line is one write, so that it stays whole among the lines of other nodes.
void print_stacks(std::span<const StackReport> reports) {
  const std::string text = write_stack_lines(reports);
  for (const std::string_view line : split_lines(text)) {
    log::info("{}", line);
  }
}

// Counts the recent out-of-memory kills in our cgroup, which is the job's too. Call update() once a second.
class OomKills {
 public:
  void update() {
    // A launcher gives its other ranks half a minute to end.
    constexpr size_t kSecondsKept = 60;
    if (const auto count = count_oom_kills(Folder(), static_cast<unsigned>(getpid()))) {
      counts_.push_back(*count);
    }
    if (counts_.size() > kSecondsKept) {
      counts_.pop_front();
    }
  }

  [[nodiscard]] double recent() const {
    if (counts_.empty()) {
      return 0;
    }
    return counts_.back() - counts_.front();
  }

 private:
  std::deque<double> counts_;
};

}  // namespace

class JobInspector::State {
 public:
  State(Settings settings, const JobLink& job)
      : settings_(std::move(settings)),
        job_(job),
        sampler_(*job.access),
        profiler_(settings_.profiling, sampler_),
        detector_(optional_seconds(settings_.hang_after)) {
    oom_kills_.update();
  }

  void sample_between_updates() {
    read_output();
    if (reads_processes_) {
      sampler_.add_stacks(detector_.rank_pids());
    }
  }

  void update(Readings readings) {
    read_output();
    oom_kills_.update();
    if (has_ended_job_) {
      return;
    }
    analysis::JobSample sample{readings.time,
                               job_.pid,
                               output_.has_printed(),
                               output_.step_lines(),
                               job_.steps(),
                               std::move(readings.gpus),
                               readings.counters.may_use_other_gpus};
    reads_processes_ = detector_.needs_processes(sample);
    const auto steps = static_cast<uint64_t>(job_.steps().value_or(static_cast<double>(output_.step_lines())));
    if (profiler_.update(readings.time, steps, readings.counters)) {
      has_changed = true;
    }
    if (reads_processes_ || profiler_.stacks().wants_processes(readings.processes)) {
      CpuStopwatch stopwatch;
      std::vector<analysis::ProcessSample> processes = sampler_.read(readings.processes, readings.time);
      profiler_.stacks().set_processes(processes, stopwatch.lap());
      if (reads_processes_) {
        sample.processes = std::move(processes);
      }
    }
    const std::optional<analysis::Standstill> standstill = detector_.observe(sample);
    note_ranks(sample);
    const bool is_new = !std::exchange(was_stalled_, standstill.has_value());
    if (!standstill) {
      if (reported_ && detector_.has_recovered()) {
        withdraw();
      }
    } else if (!reported_ || standstill->kind > *reported_ || (is_new && is_elsewhere(*standstill))) {
      report_stall(*standstill, readings.processes);
    } else if (standstill->kind == StandstillKind::hang && settings_.kills_on_hang) {
      // We kill only at a later update than the one that found the hang, since the job may have resumed while we were
      // asking RAS and the flight recorder.
      print_own_line(fmt::format("Ending the job with exit status {}, as --on-hang kill asks.", kHangStatus));
      has_ended_job_ = true;
      end_hung_job(job_, readings.processes);
    }
  }

  void finish() {
    read_output();
    oom_kills_.update();
    profiler_.finish();
    const std::optional<int> status = job_.exit_status();
    if (reported_ && status == 0) {
      withdraw();
    }
    Facts facts = output_.finish();
    const bool has_timed_out =
        std::ranges::any_of(facts.nccl_logs, [](const NcclLog& log) { return !log.stalls.empty(); });
    if (has_timed_out && status != 0 && has_whole_job_) {
      hang_facts_.flight_records = dumps_.read(start_);
    }
    // A log that several nodes share has their stack lines, and our own again.
    std::erase_if(facts.jobs.stack_reports, [&](const auto& report) {
      return status == 0 || (report->host == settings_.host && !settings_.is_client);
    });
    facts.jobs.absorb(hang_facts_);
    // No error has ended a job that is still at work.
    if (status || !reported_) {
      note_exit_status(facts.jobs, status.value_or(0));
    }
    findings = judge_job_facts(std::move(facts), !settings_.is_client);
    if (status.value_or(0) != 0 && oom_kills_.recent() > 0 && !has_ended_job_) {
      explain_by_oom_kills(findings, *status, oom_kills_.recent());
    }
  }

  [[nodiscard]] std::vector<std::string> notes() const {
    std::vector<std::string> notes = profiler_.notes();
    if (!sampler_.problem().empty()) {
      notes.push_back(sampler_.problem());
    }
    if (output_.has_skipped_output() && job_.exit_status().value_or(0) != 0) {
      notes.emplace_back("a part of the job's output was not read; pass its whole log to gpusleuth doctor");
    }
    if (has_ended_job_) {
      notes.emplace_back("gpusleuth ended the job because it hung, as --on-hang kill asks");
    }
    return notes;
  }

  JobProfiler& profiler() { return profiler_; }

  std::vector<Finding> findings;
  std::vector<StackReport> stacks;
  bool has_changed = false;

 private:
  // After we have ended the job, its output only shows the effects of our own signals.
  void read_output() {
    if (!has_ended_job_) {
      job_.read_output([&](const OutputPiece& piece) { output_.add(piece); });
    }
  }

  void note_ranks(const analysis::JobSample& sample) {
    for (const analysis::ProcessSample& process : sample.processes) {
      if (process.variables.rank && std::ranges::count(detector_.rank_pids(), process.pid) > 0) {
        dumps_.add_rank(*process.variables.rank, process.pid);
        has_whole_job_ = dumps_.ranks() == process.variables.world_size;
      }
    }
  }

  // Whether the stacks differ from those last reported. A job may get a little further, and then stall again.
  [[nodiscard]] bool is_elsewhere(const analysis::Standstill& standstill) const {
    return !std::ranges::equal(standstill.stacks, stacks, {}, &StackReport::frames, &StackReport::frames);
  }

  void report_stall(const analysis::Standstill& standstill, std::span<const unsigned> processes) {
    reported_ = standstill.kind;
    // The job's last line may be an unfinished progress bar.
    log::info("");
    std::string message = fmt::format("has made no progress for {:.0f} s.", standstill.seconds);
    if (standstill.kind == StandstillKind::hang) {
      message.insert(0, "hangs: it ");
    }
    if (!standstill.doubt.empty()) {
      message += " " + standstill.doubt;
    }
    print_own_line("The job " + message);
    if (standstill.stacks.empty()) {
      return;
    }
    stacks = standstill.stacks;
    std::ranges::for_each(stacks, [&](StackReport& report) { report.host = settings_.host; });
    print_stacks(stacks);
    if (!sampler_.problem().empty()) {
      print_own_line(sampler_.problem());
    }
    gather_facts(standstill, processes);
    if (standstill.kind == StandstillKind::hang) {
      findings = judge_job_facts({.jobs = hang_facts_}, true);
      print_verdict();
    }
    has_changed = true;
  }

  void gather_facts(const analysis::Standstill& standstill, std::span<const unsigned> processes) {
    hang_facts_ = {.ras_reports = query_ras(processes)};
    // Reading our own lines back gives what doctor will see in the log.
    const std::string text = write_stack_lines(stacks);
    for (const std::string_view line : split_lines(text)) {
      if (std::optional<StackReport> report = parse_stack_line(line)) {
        report->from.source = "the job's stacks";
        hang_facts_.stack_reports.push_back(std::make_shared<const StackReport>(std::move(*report)));
      }
    }
    const double since = unix_seconds() - standstill.seconds;
    const bool has_pipes = dumps_.request();
    // Among the dumps of one node, the ranks of all others would seem to be missing.
    if (has_whole_job_ && has_pipes) {
      hang_facts_.flight_records = dumps_.read(since);
    } else if (has_pipes) {
      print_own_line(
          "The ranks here were asked to dump their flight recorders. Pass the dumps of all nodes to gpusleuth doctor.");
    }
  }

  void print_verdict() const {
    const auto hang = std::ranges::find_if(findings, is_hang);
    if (hang == findings.end()) {
      return;
    }
    print_own_line(fmt::format("{}: {}", info(hang->id).name, hang->summary));
    for (const Evidence& evidence : hang->evidence) {
      if (evidence.source != hang_facts_.stack_reports.front()->from.source) {
        print_own_line(fmt::format("{}: {}", evidence.source, evidence.text));
      }
    }
    print_own_line(hang->action);
  }

  // Takes back a reported stall, because the job has made progress after all.
  void withdraw() {
    print_own_line("The job goes on, so it did not hang.");
    for (StackReport& report : stacks) {
      report = {unix_seconds(), report.host, report.ranks, report.pids, report.world_size, StackReport::State::went_on};
    }
    print_stacks(stacks);
    hang_facts_ = {};
    stacks.clear();
    findings.clear();
    reported_.reset();
    has_changed = true;
  }

  Settings settings_;
  const JobLink& job_;
  const double start_ = unix_seconds();
  OutputWatch output_;
  ProcessSampler sampler_;
  JobProfiler profiler_;
  analysis::HangDetector detector_;
  FlightDumps dumps_;
  OomKills oom_kills_;
  JobFacts hang_facts_;
  std::optional<StandstillKind> reported_;  // the stall that we have reported, and not withdrawn
  bool was_stalled_ = false;                // at the last update
  bool reads_processes_ = false;
  bool has_whole_job_ = false;
  bool has_ended_job_ = false;
};

JobInspector::JobInspector(Settings settings, const JobLink& job)
    : state_(std::make_unique<State>(std::move(settings), job)) {}
JobInspector::~JobInspector() = default;

void JobInspector::update(Readings readings) { state_->update(std::move(readings)); }
void JobInspector::sample_between_updates() { state_->sample_between_updates(); }
JobProfiler& JobInspector::profiler() { return state_->profiler(); }
void JobInspector::finish() { state_->finish(); }
const std::vector<Finding>& JobInspector::findings() const { return state_->findings; }
const std::vector<StackReport>& JobInspector::stacks() const { return state_->stacks; }
bool JobInspector::consume_changed() { return std::exchange(state_->has_changed, false); }
std::vector<std::string> JobInspector::notes() const { return state_->notes(); }

}  // namespace gpusleuth
