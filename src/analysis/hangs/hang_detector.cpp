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
constexpr double kPauseFactor = 3;
// For a job that has shown no steady steps yet, and for a phase.
constexpr double kPatientLimit = 600;
// Watchdogs, launchers and experiment trackers stay below these.
constexpr double kWorkingCores = 0.1;
constexpr double kWorkingBytesPerSecond = 200e3;

bool is_waiting(State state) { return state == State::in_collective || state == State::waiting; }

bool works(const ProcessSample& process) {
  // On a crowded host a thread can want a whole CPU, and get little of it.
  return process.cores >= kWorkingCores || (process.main_cores >= 0.5 && process.cores > 0);
}

// A rank that waits for a GPU spins on its CPU, at whatever line next needs that GPU. So ranks that are busy at no
// telling line wait too, if there is a spinning GPU for each of them.
std::vector<State> find_states(const JobRanks& job, size_t spinning_gpus) {
  std::vector<State> states;
  for (const Rank& rank : job.ranks) {
    const ProcessSample& process = *rank.process;
    const bool computes = works(process) && !rank.doing.is_in_waiting_loop;
    if (process.state == 'T') {
      states.push_back(State::stopped);
    } else if (rank.doing.wait == FrameRole::collective) {
      states.push_back(State::in_collective);
    } else if (rank.doing.wait == FrameRole::device && (spinning_gpus > 0 || !computes)) {
      states.push_back(State::waiting);
    } else if (process.state == 'D') {
      states.push_back(State::on_disk);
    } else {
      states.push_back(works(process) ? State::busy : State::asleep);
    }
  }
  const auto may_spin = [](State state) { return is_waiting(state) || state == State::busy; };
  if (std::cmp_less_equal(std::ranges::count_if(states, may_spin), spinning_gpus)) {
    std::ranges::replace(states, State::busy, State::waiting);
  }
  return states;
}

bool shows_life(const Rank& rank, State state, bool a_gpu_spins) {
  const ProcessSample& process = *rank.process;
  // Beside a GPU that spins, NCCL's threads spin as well.
  if (is_waiting(state) && a_gpu_spins) {
    return false;
  }
  if (rank.doing.wait == FrameRole::own_threads) {
    return true;
  }
  if (state == State::in_collective || rank.doing.is_in_waiting_loop || rank.doing.wait == FrameRole::poll) {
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
    text += frame.in_words();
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
  return given_limit_.value_or(
      std::max(has_steady_steps() ? kDefaultLimit : kPatientLimit, kPauseFactor * longest_pause_));
}

HangDetector::GpuCount HangDetector::count_gpus(const JobSample& sample) const {
  GpuCount count{.unknown = sample.has_unseen_gpu ? 1U : 0U};
  for (const Point& gpu : sample.gpus) {
    const double utilization = utilization_of(gpu.values);
    const auto past = gpus_.find(gpu.entity->name);
    if (!is_known(utilization)) {
      ++count.unknown;
    } else if (looks_like_spin(gpu.values, past == gpus_.end() ? GpuPast() : past->second, gpu.entity->model)) {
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
      if (is_same_place(stack, last, rank.doing.is_in_waiting_loop)) {
        continue;
      }
      has_moved = true;
      last = stack;
      if (!has_steady_steps() && rank.doing.phase == FrameRole::none &&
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

void HangDetector::look_at(const JobSample& sample, double seconds, Look& look) {
  look.gpus = count_gpus(sample);
  look.has_stepped = has_stepped(sample);
  look.has_moved = look.gpus.working > 0;
  if (sample.processes.empty()) {
    look.has_progress = look.has_life = true;
    return;
  }
  look.job = find_ranks(sample.processes);
  look.states = find_states(look.job, look.gpus.spinning);
  look.has_moved = follow_stacks(look.job) || look.has_moved;

  std::set<unsigned> ranks;
  for (size_t at = 0; at < look.job.ranks.size(); ++at) {
    const Rank& rank = look.job.ranks[at];
    ranks.insert(rank.process->pid);
    look.has_life = look.has_life || shows_life(rank, look.states[at], look.gpus.spinning > 0);
    if (rank.doing.phase != FrameRole::none) {
      look.in_phase = &rank;
    }
    // A launcher without ranks waits for the other nodes, at its start or its end.
    if (rank.doing.is_launcher &&
        std::ranges::count(sample.processes, rank.process->pid, &ProcessSample::parent) == 0) {
      look.is_held = true;
    }
  }
  look.has_life = look.has_life || std::ranges::any_of(sample.processes, [&](const ProcessSample& process) {
                    return !ranks.contains(process.pid) && works(process);
                  });
  // Where steps are counted, what only a background thread prints is no progress.
  const bool output_counts = sample.has_printed && (steps_ == 0 || look.has_life);
  look.has_progress = follow_io(sample, seconds) || look.has_stepped || look.has_moved || output_counts;
  look.has_life = look.has_life || look.has_progress;
  if (look.in_phase != nullptr && is_deadlock(look.job, look.states)) {
    look.in_phase = nullptr;
  }
  look.is_held = look.is_held || look.in_phase != nullptr || is_held_by_a_person(sample, look.job);
}

void HangDetector::advance_clocks(const Look& look, double seconds) {
  if (look.has_progress && has_steady_steps()) {
    longest_pause_ = std::max(longest_pause_, seconds_without_progress_);
  }
  const auto advance = [&](double& clock, bool starts_anew) { clock = starts_anew ? 0 : clock + seconds; };
  advance(seconds_without_progress_, look.has_progress || look.is_held);
  advance(seconds_without_life_, look.has_life || look.is_held);
  advance(lifeless_phase_seconds_, look.has_life || look.in_phase == nullptr);
  if (look.gpus.working > 0) {
    gpu_work_seconds_ += seconds;
  }
}

// Ranks that die of a timeout move too, but not for long.
void HangDetector::note_recovery(const Look& look, double time) {
  constexpr double kLongestDeath = 5;
  const bool is_at_work = look.has_moved || (look.has_progress && look.has_life && look.gpus.spinning == 0 &&
                                             std::ranges::none_of(look.states, is_waiting));
  if (look.job.ranks.size() < ranks_at_standstill_) {
    first_move_since_.reset();
  } else if (look.has_stepped || (is_at_work && time - first_move_since_.value_or(time) >= kLongestDeath)) {
    stood_still_ = false;
  } else if (look.has_moved && !first_move_since_) {
    first_move_since_ = time;
  }
}

// Empty if the standstill is a hang beyond doubt.
std::string HangDetector::find_doubt(const JobSample& sample, const Look& look) const {
  const JobRanks& job = look.job;
  const bool has_stacks =
      std::ranges::none_of(job.ranks, [](const Rank& rank) { return rank.process->stacks.empty(); });
  const bool is_alone = job.ranks.size() == 1 && job.world_size == 0 && look.states.front() != State::in_collective;
  const bool all_wait = job.ended.empty() && std::ranges::all_of(look.states, is_waiting);
  if (!job.is_whole_job() && !is_alone && (all_wait || (!has_stacks && job.has_ranks_elsewhere()))) {
    return "The ranks here seem to wait for ranks elsewhere, which may be at work. Pass the output of all nodes to "
           "gpusleuth doctor.";
  }
  if (look.gpus.unknown > 0) {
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

std::optional<Standstill> HangDetector::judge(const JobSample& sample, const Look& look) const {
  if (look.in_phase != nullptr && look.in_phase->doing.phase < FrameRole::serving &&
      lifeless_phase_seconds_ >= std::max(limit(), kPatientLimit)) {
    const Stack& stack = look.in_phase->process->stacks.back();
    return Standstill{
        Standstill::Kind::long_phase, lifeless_phase_seconds_,
        fmt::format("It is in {}, which may take any time, at {}.", phase_in_words(look.in_phase->doing.phase),
                    innermost_user_frame(stack).value_or(stack.front()).in_words())};
  }
  if (seconds_without_progress_ < limit()) {
    return std::nullopt;
  }
  Standstill standstill{Standstill::Kind::hang, seconds_without_progress_, find_doubt(sample, look)};
  if (!standstill.doubt.empty()) {
    // A quiet job is worth a word only if it has stopped working, or if other ranks may be waiting for it.
    const bool has_stopped_working = seconds_without_life_ >= limit() && (given_limit_ || has_steady_steps());
    const bool is_only_a_client =
        look.job.world_size == 0 && std::ranges::any_of(sample.processes, &ProcessSample::is_client);
    if (is_only_a_client ||
        (!has_stopped_working && !look.job.has_ranks_elsewhere() && std::ranges::none_of(look.states, is_waiting))) {
      return std::nullopt;
    }
    standstill.kind = Standstill::Kind::doubtful;
  }
  standstill.stacks = group_by_stack(look.job, look.states);
  for (StackReport& report : standstill.stacks) {
    report.time = sample.time;
    report.seconds = standstill.seconds;
  }
  return standstill;
}

std::optional<Standstill> HangDetector::observe(const JobSample& sample) {
  const double seconds = std::min(sample.time - last_time_.value_or(sample.time), kLongestStep);
  last_time_ = sample.time;
  Look look;
  look_at(sample, seconds, look);
  advance_clocks(look, seconds);
  steps_ = sample.steps.value_or(0);
  step_lines_ = sample.step_lines;
  for (const Point& gpu : sample.gpus) {
    gpus_[gpu.entity->name].add(gpu.values);
  }
  if (stood_still_) {
    note_recovery(look, sample.time);
  }
  std::optional<Standstill> standstill = judge(sample, look);
  if (standstill) {
    stood_still_ = true;
    ranks_at_standstill_ = look.job.ranks.size();
    first_move_since_.reset();
  }
  return standstill;
}

}  // namespace gpusleuth::analysis
