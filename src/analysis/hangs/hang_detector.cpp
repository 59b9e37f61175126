#include "analysis/hangs/hang_detector.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analysis/causes/measures.hpp"
#include "analysis/hangs/stack_groups.hpp"

namespace gpusleuth::analysis {
namespace {

using State = StackReport::State;

// A longer step between two samples means that we were stopped ourselves, and saw nothing.
constexpr double kLongestStep = 3;
// A hang must last this many times as long as the job's longest pause so far.
constexpr double kPauseFactor = 3;
// The limit in seconds for a job that has shown no steady steps yet, and for a phase such as a checkpoint.
constexpr double kLongLimit = 600;
// Watchdogs, launchers and experiment trackers stay below these.
constexpr double kWorkingCores = 0.1;
constexpr double kWorkingBytesPerSecond = 200e3;

bool is_waiting(State state) { return state == State::in_collective || state == State::waiting; }

bool works(const ProcessSample& process) {
  // On a crowded host a thread can want a whole CPU, and get little of it.
  return process.cores >= kWorkingCores || (process.main_cores >= 0.5 && process.cores > 0);
}

// Returns the state of each rank. One that waits for a GPU spins on its CPU, at whatever line next needs that GPU. So
// ranks that look busy count as waiting too, if there is a spinning GPU for each of them.
std::vector<State> find_states(const JobRanks& job, size_t spinning_gpus) {
  std::vector<State> states;
  for (const Rank& rank : job.ranks) {
    const ProcessSample& process = *rank.process;
    const bool computes = works(process) && !rank.activity.is_in_waiting_loop;
    if (process.state == 'T') {
      states.push_back(State::stopped);
    } else if (rank.activity.wait == FrameRole::collective) {
      states.push_back(State::in_collective);
    } else if (rank.activity.wait == FrameRole::device && (spinning_gpus > 0 || !computes)) {
      states.push_back(State::waiting);
    } else if (process.state == 'D') {
      states.push_back(State::on_disk);
    } else if (works(process)) {
      states.push_back(State::busy);
    } else {
      states.push_back(State::asleep);
    }
  }
  const auto may_spin = [](State state) { return is_waiting(state) || state == State::busy; };
  if (std::cmp_less_equal(std::ranges::count_if(states, may_spin), spinning_gpus)) {
    std::ranges::replace(states, State::busy, State::waiting);
  }
  return states;
}

// Whether a rank uses its CPU for something other than waiting.
bool shows_life(const Rank& rank, State state, bool a_gpu_spins) {
  const ProcessSample& process = *rank.process;
  // Beside a GPU that spins, NCCL's threads spin as well.
  if (is_waiting(state) && a_gpu_spins) {
    return false;
  }
  if (rank.activity.wait == FrameRole::own_threads) {
    return true;
  }
  if (state == State::in_collective || rank.activity.is_in_waiting_loop || rank.activity.wait == FrameRole::poll) {
    return process.cores - process.main_cores >= kWorkingCores;
  }
  return process.main_cores > 0 || works(process);
}

// Nobody writes a checkpoint while every rank of the job waits in a collective, and not all in the same.
bool is_deadlock(const JobRanks& job, std::span<const State> states) {
  return job.is_whole_job() && std::ranges::all_of(states, [](State state) { return state == State::in_collective; }) &&
         group_by_stack(job, states).size() > 1;
}

// Ctrl-Z stops torchrun and not its ranks, which have sessions of their own. One stopped rank among others is stuck.
bool is_held_by_a_person(const JobSample& sample, const JobRanks& job) {
  const auto holds = [&](const ProcessSample& process) {
    return process.state == 't' || (process.state == 'T' && process.pid == sample.root);
  };
  return std::ranges::any_of(sample.processes, holds) ||
         std::ranges::all_of(job.ranks, [](const Rank& rank) { return rank.process->state == 'T'; }) ||
         std::ranges::any_of(job.ranks, [](const Rank& rank) { return rank.process->waits_on_standard_stream; });
}

// The two lines of a loop that only waits are one place.
bool is_same_place(Stack one, const Stack& other, bool is_in_waiting_loop) {
  if (is_in_waiting_loop && !one.empty() && !other.empty() &&
      std::max(one.front().line, other.front().line) - std::min(one.front().line, other.front().line) == 1) {
    one.front().line = other.front().line;
  }
  return one == other;
}

size_t hash_of(const Stack& stack) {
  std::string text;
  for (const CodeLocation& frame : stack) {
    text += frame.to_text();
  }
  return std::hash<std::string>()(text);
}

}  // namespace

bool HangDetector::has_steady_steps() const {
  constexpr size_t kFewSteps = 3;
  constexpr size_t kFewReturns = 8;
  constexpr double kShortestGpuWork = 10;
  return steps_ >= kFewSteps || step_lines_ >= kFewSteps || returns_to_a_stack_ >= kFewReturns ||
         gpu_work_seconds_ >= kShortestGpuWork;
}

bool HangDetector::has_stepped(const JobSample& sample) const {
  return sample.steps.value_or(0) != steps_ || (steps_ == 0 && sample.step_lines > step_lines_);
}

double HangDetector::limit() const {
  const double least = has_steady_steps() ? kDefaultLimit : kLongLimit;
  return given_limit_.value_or(std::max(least, kPauseFactor * longest_pause_));
}

HangDetector::GpuCount HangDetector::count_gpus(const JobSample& sample) const {
  GpuCount count;
  if (sample.has_unseen_gpu) {
    ++count.unknown;
  }
  for (const Point& gpu : sample.gpus) {
    const double utilization = utilization_of(gpu.values);
    GpuHistory past;
    if (const auto known = gpus_.find(gpu.entity->name); known != gpus_.end()) {
      past = known->second;
    }
    if (!is_known(utilization)) {
      ++count.unknown;
    } else if (looks_like_spin(gpu.values, past, gpu.entity->model)) {
      ++count.spinning;
    } else if (utilization >= 1) {
      ++count.working;
    }
  }
  return count;
}

bool HangDetector::needs_processes(const JobSample& sample) const {
  const bool has_plain_progress = has_stepped(sample) || count_gpus(sample).working > 0;
  return !has_plain_progress || !has_steady_steps() || stood_still_;
}

// Returns whether a rank's stack has changed, or a rank has come or gone.
bool HangDetector::follow_stacks(const JobRanks& job) {
  constexpr size_t kMostRemembered = 1024;
  std::vector<unsigned> pids;
  std::map<unsigned, Stack> latest;
  bool has_moved = false;
  for (const Rank& rank : job.ranks) {
    const unsigned pid = pids.emplace_back(rank.process->pid);
    Stack& last = latest[pid] = std::move(last_stacks_[pid]);
    for (const Stack& stack : rank.process->stacks) {
      if (is_same_place(stack, last, rank.activity.is_in_waiting_loop)) {
        continue;
      }
      has_moved = true;
      last = stack;
      if (!has_steady_steps() && rank.activity.phase == FrameRole::none &&
          !seen_stacks_.insert(hash_of(stack) + pid).second) {
        ++returns_to_a_stack_;
      }
    }
  }
  if (seen_stacks_.size() > kMostRemembered) {
    seen_stacks_.clear();
  }
  last_stacks_ = std::move(latest);
  return std::exchange(rank_pids_, pids) != pids || has_moved;
}

// Returns whether the job moves data. The amount is smoothed, since a tracker reads and writes in small bursts.
bool HangDetector::follow_io(const JobSample& sample, double seconds) {
  constexpr double kSmoothedSeconds = 5;
  double bytes = 0;
  for (const ProcessSample& process : sample.processes) {
    bytes += process.io_bytes;
  }
  const double enough = kWorkingBytesPerSecond * kSmoothedSeconds;
  recent_io_bytes_ = (std::min(recent_io_bytes_, enough) * std::max(1 - (seconds / kSmoothedSeconds), 0.0)) + bytes;
  return recent_io_bytes_ >= enough;
}

void HangDetector::evaluate(const JobSample& sample, double seconds, Observation& seen) {
  seen.gpus = count_gpus(sample);
  seen.has_stepped = has_stepped(sample);
  seen.has_moved = seen.gpus.working > 0;
  if (sample.processes.empty()) {
    seen.has_progress = seen.has_life = true;
    return;
  }
  seen.job = find_ranks(sample.processes);
  seen.states = find_states(seen.job, seen.gpus.spinning);
  seen.has_moved = follow_stacks(seen.job) || seen.has_moved;

  std::set<unsigned> ranks;
  for (size_t at = 0; at < seen.job.ranks.size(); ++at) {
    const Rank& rank = seen.job.ranks[at];
    ranks.insert(rank.process->pid);
    seen.has_life = seen.has_life || shows_life(rank, seen.states[at], seen.gpus.spinning > 0);
    if (rank.activity.phase != FrameRole::none) {
      seen.in_phase = &rank;
    }
    // A launcher without ranks waits for the other nodes, at its start or its end.
    if (rank.activity.is_launcher &&
        std::ranges::count(sample.processes, rank.process->pid, &ProcessSample::parent) == 0) {
      seen.is_held = true;
    }
  }
  seen.has_life = seen.has_life || std::ranges::any_of(sample.processes, [&](const ProcessSample& process) {
                    return !ranks.contains(process.pid) && works(process);
                  });
  // Where steps are counted, what only a background thread prints is no progress.
  const bool output_counts = sample.has_printed && (steps_ == 0 || seen.has_life);
  seen.has_progress = follow_io(sample, seconds) || seen.has_stepped || seen.has_moved || output_counts;
  seen.has_life = seen.has_life || seen.has_progress;
  if (seen.in_phase != nullptr && is_deadlock(seen.job, seen.states)) {
    seen.in_phase = nullptr;
  }
  seen.is_held = seen.is_held || seen.in_phase != nullptr || is_held_by_a_person(sample, seen.job);
}

void HangDetector::advance_clocks(const Observation& seen, double seconds) {
  if (seen.has_progress && has_steady_steps()) {
    longest_pause_ = std::max(longest_pause_, seconds_without_progress_);
  }
  const auto advance = [&](double& clock, bool starts_anew) {
    clock += seconds;
    if (starts_anew) {
      clock = 0;
    }
  };
  advance(seconds_without_progress_, seen.has_progress || seen.is_held);
  advance(seconds_without_life_, seen.has_life || seen.is_held);
  advance(lifeless_phase_seconds_, seen.has_life || seen.in_phase == nullptr);
  if (seen.gpus.working > 0) {
    gpu_work_seconds_ += seconds;
  }
}

// Ranks that die of a timeout move too, but not for long.
void HangDetector::note_recovery(const Observation& seen, double time) {
  constexpr double kLongestDeath = 5;
  const bool is_at_work = seen.has_moved || (seen.has_progress && seen.has_life && seen.gpus.spinning == 0 &&
                                             std::ranges::none_of(seen.states, is_waiting));
  if (seen.job.ranks.size() < ranks_at_standstill_) {
    first_move_since_.reset();
  } else if (seen.has_stepped || (is_at_work && time - first_move_since_.value_or(time) >= kLongestDeath)) {
    stood_still_ = false;
  } else if (seen.has_moved && !first_move_since_) {
    first_move_since_ = time;
  }
}

// Returns a sentence on why the standstill may not be a hang. It is empty if there is no doubt.
std::string HangDetector::find_doubt(const JobSample& sample, const Observation& seen) const {
  const JobRanks& job = seen.job;
  const bool has_stacks =
      std::ranges::none_of(job.ranks, [](const Rank& rank) { return rank.process->stacks.empty(); });
  const bool is_alone = job.ranks.size() == 1 && job.world_size == 0 && seen.states.front() != State::in_collective;
  const bool all_wait = job.ended.empty() && std::ranges::all_of(seen.states, is_waiting);
  if (!job.is_whole_job() && !is_alone && (all_wait || (!has_stacks && job.has_ranks_elsewhere()))) {
    return "The ranks here seem to wait for ranks elsewhere, which may be at work. Pass the output of all nodes to "
           "gpusleuth doctor.";
  }
  if (seen.gpus.unknown > 0) {
    return "It may be working on a GPU of which there are no readings.";
  }
  // A user who says what a step is and how long it may take has left no doubt.
  if (seconds_without_life_ < limit() && !(given_limit_ && steps_ > 0)) {
    return "It still shows signs of life, so this may be a long computation.";
  }
  if (!given_limit_ && !has_steady_steps()) {
    return "It has shown no steady steps yet, so this may be its start-up.";
  }
  if (!given_limit_ && !has_stacks) {
    return "Without its stacks, a checkpoint or a compilation cannot be ruled out.";
  }
  if (std::ranges::any_of(sample.processes, &ProcessSample::is_client)) {
    return "It runs a client such as ssh or srun, which may be waiting for work elsewhere.";
  }
  return "";
}

std::optional<Standstill> HangDetector::judge(const JobSample& sample, const Observation& seen) const {
  if (seen.in_phase != nullptr && seen.in_phase->activity.phase < FrameRole::serving &&
      lifeless_phase_seconds_ >= std::max(limit(), kLongLimit)) {
    const Stack& stack = seen.in_phase->process->stacks.back();
    return Standstill{
        Standstill::Kind::long_phase, lifeless_phase_seconds_,
        fmt::format("It is in {}, which may take any time, at {}.", describe_phase(seen.in_phase->activity.phase),
                    innermost_user_frame(stack).value_or(stack.front()).to_text())};
  }
  if (seconds_without_progress_ < limit()) {
    return std::nullopt;
  }
  Standstill standstill{Standstill::Kind::hang, seconds_without_progress_, find_doubt(sample, seen)};
  if (!standstill.doubt.empty()) {
    // A doubtful standstill is reported only if it has stopped working, or if other ranks may be waiting for it.
    const bool has_stopped_working = seconds_without_life_ >= limit() && (given_limit_ || has_steady_steps());
    const bool is_only_a_client =
        seen.job.world_size == 0 && std::ranges::any_of(sample.processes, &ProcessSample::is_client);
    if (is_only_a_client ||
        (!has_stopped_working && !seen.job.has_ranks_elsewhere() && std::ranges::none_of(seen.states, is_waiting))) {
      return std::nullopt;
    }
    standstill.kind = Standstill::Kind::doubtful;
  }
  standstill.stacks = group_by_stack(seen.job, seen.states);
  for (StackReport& report : standstill.stacks) {
    report.time = sample.time;
    report.seconds = standstill.seconds;
  }
  return standstill;
}

std::optional<Standstill> HangDetector::observe(const JobSample& sample) {
  const double seconds = std::min(sample.time - last_time_.value_or(sample.time), kLongestStep);
  last_time_ = sample.time;
  Observation seen;
  evaluate(sample, seconds, seen);
  advance_clocks(seen, seconds);
  steps_ = sample.steps.value_or(0);
  step_lines_ = sample.step_lines;
  for (const Point& gpu : sample.gpus) {
    gpus_[gpu.entity->name].add(gpu.values);
  }
  if (stood_still_) {
    note_recovery(seen, sample.time);
  }
  std::optional<Standstill> standstill = judge(sample, seen);
  if (standstill) {
    stood_still_ = true;
    ranks_at_standstill_ = seen.job.ranks.size();
    first_move_since_.reset();
  }
  return standstill;
}

}  // namespace gpusleuth::analysis
