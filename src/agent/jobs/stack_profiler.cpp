#include "agent/jobs/stack_profiler.hpp"

#include <algorithm>

#include "analysis/causes/measures.hpp"
#include "analysis/hangs/ranks.hpp"

namespace gpusleuth {
namespace {

// The share of one CPU that sampling may take. Listing the processes may take a third as much again.
constexpr double kBudget = 0.0075;
constexpr Duration kShortestSampleInterval = 10ms;
constexpr Duration kIntervalInTimeline = 2ms;

// After this a job has plenty of samples, so they come more slowly, and its recording grows less.
constexpr double kEarlySeconds = 600;
constexpr Duration kShortestLateInterval = 100ms;
constexpr double kLateWindowSeconds = 9.5;

bool is_loop_of_worker(const CodeLocation& frame) {
  return frame.function == "_worker_loop" && frame.file.ends_with("/data/_utils/worker.py");
}

bool is_loader_worker(const analysis::ProcessSample& process) {
  return !process.stacks.empty() && std::ranges::any_of(process.stacks.back(), is_loop_of_worker);
}

bool has_blocking_launches(std::string_view environment) {
  return std::ranges::any_of(
      split_words("CUDA_LAUNCH_BLOCKING HIP_LAUNCH_BLOCKING AMD_SERIALIZE_KERNEL"),
      [&](std::string_view name) { return parse_number<unsigned>(analysis::find_variable(environment, name)) > 0U; });
}

uint32_t to_whole(double value) { return static_cast<uint32_t>(std::lround(std::clamp(value, 0.0, 1e9))); }

}  // namespace

bool StackProfiler::wants_processes(std::span<const unsigned> pids) const {
  // A process can become a rank or a worker some time after it has appeared.
  constexpr Duration kLongestPause = 5s;
  const Duration since = Clock::now() - last_listing_;
  return since >= listing_pause_ && (since >= kLongestPause || std::set(pids.begin(), pids.end()) != known_pids_);
}

void StackProfiler::set_processes(std::span<const analysis::ProcessSample> processes, double cpu_seconds) {
  CpuStopwatch stopwatch;
  std::vector<Rank> ranks;
  for (const analysis::Rank& found : analysis::find_ranks(processes).ranks) {
    const unsigned pid = found.process->pid;
    if (!found.process->is_python) {
      continue;
    }
    const auto known = std::ranges::find(ranks_, pid, [](const Rank& rank) { return rank.samples.id.pid; });
    Rank& rank = ranks.emplace_back();
    if (known != ranks_.end()) {
      rank = std::move(*known);
    }
    rank.samples.id = {pid, found.number};
    rank.samples.has_blocking_launches = has_blocking_launches(processes_.read_environment(pid));
    rank.workers.clear();
  }
  std::map<unsigned, unsigned> parents;
  known_pids_.clear();
  for (const analysis::ProcessSample& process : processes) {
    parents[process.pid] = process.parent;
    known_pids_.insert(process.pid);
  }
  for (Rank& rank : ranks) {
    double cores = 0;
    for (const analysis::ProcessSample& process : processes) {
      // A fork server may stand between a rank and its workers.
      const unsigned pid = rank.samples.id.pid;
      if ((process.parent == pid || parents[process.parent] == pid) && is_loader_worker(process) &&
          std::ranges::none_of(
              ranks, [&](const Rank& other) { return &other != &rank && other.samples.id.pid == process.parent; })) {
        rank.workers.push_back(process.pid);
        cores += process.cores;
      }
    }
    rank.samples.workers = static_cast<uint32_t>(rank.workers.size());
    rank.samples.worker_cpu_percent = to_whole(100 * cores);
  }
  ranks_ = std::move(ranks);
  if (ranks_.empty()) {
    next_sample_ = TimePoint::max();
  } else {
    next_sample_ = std::min(next_sample_, Clock::now());
  }
  last_listing_ = Clock::now();
  listing_pause_ = std::min<Duration>(from_seconds((cpu_seconds + stopwatch.lap()) / (kBudget / 3)), 15s);
}

std::vector<RankId> StackProfiler::ranks() const {
  std::vector<RankId> ids;
  std::ranges::transform(ranks_, std::back_inserter(ids), [](const Rank& rank) { return rank.samples.id; });
  return ids;
}

std::optional<StackId> StackProfiler::number(unsigned pid, const MainThreadSample& sample) {
  return numbering_.number(sample, [&](const CodeLocation& frame) { return processes_.read_source_line(pid, frame); });
}

// The ranks take turns, and so do each one's workers.
void StackProfiler::sample_worker() {
  const size_t turn = worker_turn_++;
  Rank& rank = ranks_[turn % ranks_.size()];
  if (rank.workers.empty()) {
    return;
  }
  const unsigned pid = rank.workers[turn / ranks_.size() % rank.workers.size()];
  if (auto sample = processes_.read_main_thread(pid)) {
    // A forked worker still has the frames that its parent had.
    const auto loop = std::ranges::find_if(sample->frames, is_loop_of_worker);
    if (loop == sample->frames.end()) {
      return;
    }
    sample->frames.erase(std::next(loop), sample->frames.end());
    if (const auto stack = number(pid, *sample)) {
      ++rank.samples.worker_samples[{*stack, sample->holds_gil}];
    }
  }
}

void StackProfiler::sample(bool is_capturing, const SampleSink& sink) {
  // What it costs to sleep and to wake up.
  constexpr double kWakingSeconds = 25e-6;
  CpuStopwatch stopwatch;
  for (Rank& rank : ranks_) {
    const auto sample = processes_.read_main_thread(rank.samples.id.pid);
    if (!sample) {
      continue;
    }
    if (const auto stack = number(rank.samples.id.pid, *sample)) {
      ++rank.samples.samples[{*stack, sample->holds_gil}];
      sink(rank.samples.id, *stack);
    }
  }
  if (!is_capturing && !ranks_.empty()) {
    sample_worker();
  }
  cpu_seconds_ += stopwatch.lap() + kWakingSeconds;
  ++rounds_;
  // Even intervals could keep in step with the job's loop.
  const double seconds = to_seconds(is_capturing ? kIntervalInTimeline : interval_);
  next_sample_ = Clock::now() + from_seconds(seconds * std::uniform_real_distribution(0.5, 1.5)(random_));
}

void StackProfiler::add_counters(Rank& rank, const Counters& counters) {
  std::optional<std::set<std::string>> held;
  if (counters.holdings) {
    const auto found = counters.holdings->find(rank.samples.id.pid);
    if (found == counters.holdings->end()) {
      return;
    }
    held = found->second;
  }
  rank.samples.has_gpu = !counters.gpus.empty() || counters.may_use_other_gpus;
  for (const Point& point : counters.gpus) {
    const double percent = analysis::utilization_of(analysis::GpuValues(point.values));
    // A MIG instance has another name than its GPU, and only the job's own are here.
    const bool is_held = !held || held->contains(point.entity->name) || !parse_number<unsigned>(point.entity->name);
    if (is_held && is_known(percent)) {
      ++rank.readings;
      rank.busy += percent / 100;
      rank.pcie_bytes += point.values[Signal::pcie_rx_bytes] + point.values[Signal::pcie_tx_bytes];
      rank.samples.has_exact_counter = rank.samples.has_exact_counter || point.values.has(Signal::graphics_active);
    }
  }
}

RankSamples StackProfiler::close_window(Rank& rank) {
  RankSamples closed = rank.samples;
  if (rank.readings > 0) {
    closed.busy_per_mille = to_whole(1000 * rank.busy / rank.readings);
    if (is_known(rank.pcie_bytes)) {
      closed.pcie_megabytes = to_whole(rank.pcie_bytes / rank.readings / 1e6);
    }
  }
  rank.samples.samples.clear();
  rank.samples.worker_samples.clear();
  rank.samples.has_gpu = rank.samples.has_exact_counter = false;
  rank.readings = rank.busy = rank.pcie_bytes = 0;
  return closed;
}

std::optional<StackWindow> StackProfiler::update(double time, uint64_t steps, const Counters& counters,
                                                 bool is_capturing) {
  for (Rank& rank : ranks_) {
    add_counters(rank, counters);
    if (is_known(counters.allowed_cpus)) {
      rank.samples.cpus =
          std::max(to_whole(std::floor(counters.allowed_cpus / static_cast<double>(ranks_.size()))), 1U);
    }
  }
  const bool is_late = time - start_ > kEarlySeconds;
  if (is_late && !is_capturing && time - window_start_ < kLateWindowSeconds) {
    return std::nullopt;
  }
  StackWindow window{std::llround(1000 * std::exchange(window_start_, time)), std::llround(1000 * time), steps,
                     is_capturing, numbering_.remove_added()};
  if (rounds_ == 0) {
    std::ranges::for_each(ranks_, close_window);
    return std::nullopt;
  }
  std::ranges::transform(ranks_, std::back_inserter(window.ranks), close_window);
  // The interval changes only between windows, so that all samples of one weigh the same.
  const double round_seconds = std::exchange(cpu_seconds_, 0) / static_cast<double>(std::exchange(rounds_, 0));
  const Duration shortest = is_late ? kShortestLateInterval : kShortestSampleInterval;
  interval_ = std::clamp<Duration>(from_seconds(round_seconds / kBudget), shortest, 250ms);
  return window;
}

}  // namespace gpusleuth
