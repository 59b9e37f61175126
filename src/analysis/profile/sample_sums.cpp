#include "analysis/profile/sample_sums.hpp"

#include <algorithm>

#include "analysis/tracks/warm_up.hpp"

namespace gpusleuth::analysis {
namespace {

constexpr double kShortestJudged = 2.5;
// A job that has worked for this long without compiling is past its first compilations.
constexpr double kSettledSeconds = 4.5;

double total_of(const SampleCounts& counts) {
  double total = 0;
  for (const auto& [key, count] : counts) {
    total += count;
  }
  return total;
}

// Shares out the seconds by the counts.
SecondsByStack share_out(double seconds, const SampleCounts& counts) {
  const double total = std::max(total_of(counts), 1.0);
  SecondsByStack shares;
  for (const auto& [key, count] : counts) {
    shares.emplace_hint(shares.end(), key, seconds * count / total);
  }
  return shares;
}

SampledTime time_of(const RankSamples& rank, double seconds) {
  SampledTime time{.worker_stacks = share_out(seconds * rank.workers, rank.worker_samples),
                   .seconds = seconds,
                   .samples = total_of(rank.samples),
                   .worker_seconds = seconds * rank.workers,
                   .worker_cpu_seconds = seconds * rank.worker_cpu_percent / 100};
  SampledStretch stretch{.seconds = seconds, .stacks = share_out(seconds, rank.samples)};
  int tenths = SampledTime::kWithoutGpu;
  if (rank.busy_per_mille) {
    const double busy = std::min(*rank.busy_per_mille / 1000.0, 1.0);
    stretch.idle_seconds = seconds * (1 - busy);
    if (rank.pcie_megabytes) {
      stretch.pcie_bytes = seconds * 1e6 * *rank.pcie_megabytes;
    } else {
      stretch.pcie_bytes = kUnknown;
    }
    // A counter that covers only a moment says little about its own window, and only the mean of many is right. So all
    // such windows go into one stretch.
    tenths = 0;
    if (rank.has_exact_counter) {
      tenths = static_cast<int>(10 * busy);
    }
  }
  time.stretches[tenths] = std::move(stretch);
  return time;
}

void add_to(SecondsByStack& sums, const SecondsByStack& more) {
  for (const auto& [key, seconds] : more) {
    sums[key] += seconds;
  }
}

void add_to(SampledTime& sums, const SampledTime& more) {
  for (const auto& [tenths, stretch] : more.stretches) {
    SampledStretch& sum = sums.stretches[tenths];
    sum.seconds += stretch.seconds;
    sum.idle_seconds += stretch.idle_seconds;
    sum.pcie_bytes += stretch.pcie_bytes;
    add_to(sum.stacks, stretch.stacks);
  }
  add_to(sums.worker_stacks, more.worker_stacks);
  sums.seconds += more.seconds;
  sums.samples += more.samples;
  sums.worker_seconds += more.worker_seconds;
  sums.worker_cpu_seconds += more.worker_cpu_seconds;
}

void move_to(SampledTime& sums, SampledTime& more) { add_to(sums, std::exchange(more, {})); }

}  // namespace

// A rank goes through four states: importing and compiling, waiting for its loop to begin, warming up, and at work.
// Only the last is judged.
void SampleSums::Track::add(const SampledTime& time, const WindowEvidence& evidence, uint64_t steps) {
  const bool is_settled = rank.judged.seconds >= kSettledSeconds;
  if (!is_settled && evidence.compiles && evidence.reads_result) {
    ++results_between_compiles;
  }
  if (!is_settled && (evidence.compiles || evidence.imports)) {
    if (first_compiles.seconds == 0) {
      steps_at_first_compile = steps;
    }
    steps_at_last_compile = steps;
    SampledTime& earlier = evidence.compiles ? first_compiles : rank.left_out;
    move_to(earlier, rank.judged);
    move_to(earlier, waiting);
    add_to(earlier, time);
    return;
  }
  if (!warm_up_seconds) {
    // Loading the weights keeps a GPU busy too, but not for long.
    if (evidence.keeps_gpu_busy) {
      busy_seconds += time.seconds;
    } else {
      busy_seconds = 0;
    }
    if (evidence.is_in_loop) {
      warm_up_seconds = kWarmUpSeconds;
    } else if (busy_seconds >= kWarmUpSeconds) {
      warm_up_seconds = 0;
    }
    if (warm_up_seconds) {
      *warm_up_seconds -= time.seconds;
    }
    add_to(rank.left_out, time);
    return;
  }
  if (*warm_up_seconds > 0) {
    *warm_up_seconds -= time.seconds;
    add_to(rank.left_out, time);
    return;
  }
  if (evidence.is_in_loop || evidence.keeps_gpu_busy) {
    move_to(rank.judged, waiting);
  }
  add_to(waiting, time);
}

// The first step of a job compiles, and often the second. A job that compiles from step to step never settles.
bool SampleSums::Track::keeps_compiling() const {
  constexpr uint64_t kFewestSteps = 2;
  constexpr unsigned kFewestResults = 5;
  return rank.judged.seconds < kSettledSeconds && first_compiles.seconds >= kShortestJudged &&
         (steps_at_last_compile >= steps_at_first_compile + kFewestSteps ||
          results_between_compiles >= kFewestResults || first_compiles.seconds > kLongestStartup);
}

SampledRank SampleSums::Track::result() const {
  SampledRank result = rank;
  add_to(result.left_out, waiting);
  if (keeps_compiling()) {
    add_to(result.judged, first_compiles);
  } else {
    add_to(result.left_out, first_compiles);
  }
  if (result.judged.seconds < kShortestJudged) {
    move_to(result.left_out, result.judged);
  }
  return result;
}

Status SampleSums::add_stacks(const StackTable& added) {
  if (std::max(table_.names.size() + added.names.size(), table_.stacks.size() + added.stacks.size()) >
      StackTable::kMostStacks) {
    return fail("it has more than {} different stacks", StackTable::kMostStacks);
  }
  std::ranges::copy(added.names, std::back_inserter(table_.names));
  for (const StackTable::Stack& stack : added.stacks) {
    if (stack.name >= table_.names.size() || (stack.caller != kNoStack && stack.caller >= table_.stacks.size())) {
      return fail("a stack refers to a caller or a name that is missing");
    }
    table_.stacks.push_back(stack);
  }
  return {};
}

SampleSums::WindowEvidence SampleSums::read_evidence(const RankSamples& samples, bool has_stepped) {
  constexpr double kLargeShare = 0.3;
  constexpr uint32_t kBusyPerMille = 50;
  WindowEvidence evidence{.keeps_gpu_busy = samples.busy_per_mille >= kBusyPerMille};
  double compiling = 0;
  double importing = 0;
  for (const auto& [key, count] : samples.samples) {
    const StackMeaning meaning = meanings_.of(key.stack);
    if (meaning.phase == Phase::compile) {
      compiling += count;
    } else if (meaning.activity == Activity::import) {
      importing += count;
    } else if (meaning.activity == Activity::wait && meaning.ends_in_framework) {
      // A compiled function of JAX has no frames, so only the wait for its result shows the loop.
      evidence.reads_result = evidence.is_in_loop = true;
    } else if (meaning.is_in_loop || (has_stepped && (meaning.ends_in_framework || meaning.phase == Phase::input))) {
      evidence.is_in_loop = true;
    }
  }
  evidence.is_in_loop = evidence.is_in_loop || (has_stepped && samples.busy_per_mille > 0U);
  evidence.compiles = compiling > kLargeShare * total_of(samples.samples);
  evidence.imports = importing > kLargeShare * total_of(samples.samples);
  return evidence;
}

Status SampleSums::add(const StackWindow& window, bool wanted) {
  constexpr size_t kMostRanks = 1024;
  if (Status added = add_stacks(window.added); !added) {
    return added;
  }
  const bool has_stepped = window.steps > std::exchange(steps_, window.steps);
  const double seconds = static_cast<double>(window.end_ms - window.start_ms) / 1000;
  const auto is_known_stack = [&](const auto& entry) { return entry.first.stack < table_.stacks.size(); };
  for (const RankSamples& samples : window.ranks) {
    if (!std::ranges::all_of(samples.samples, is_known_stack) ||
        !std::ranges::all_of(samples.worker_samples, is_known_stack)) {
      return fail("a sample names a stack that is missing");
    }
    if (!wanted || seconds <= 0 || (tracks_.size() == kMostRanks && !tracks_.contains(samples.id))) {
      continue;
    }
    Track& track = tracks_[samples.id];
    track.rank.id = samples.id;
    track.rank.has_blocking_launches = samples.has_blocking_launches;
    track.rank.cpus = std::max(track.rank.cpus, samples.cpus);
    track.rank.workers = std::max(track.rank.workers, samples.workers);
    const SampledTime time = time_of(samples, seconds);
    if (window.is_disturbed || (samples.has_gpu && !samples.busy_per_mille)) {
      add_to(track.rank.left_out, time);
    } else {
      track.add(time, read_evidence(samples, has_stepped), steps_);
    }
  }
  return {};
}

bool SampleSums::is_past_warm_up() const {
  return std::ranges::any_of(tracks_, [](const auto& entry) {
    return entry.second.rank.judged.seconds >= kShortestJudged || entry.second.keeps_compiling();
  });
}

std::optional<Profile> SampleSums::profile() const {
  if (table_.stacks.empty() || tracks_.empty()) {
    return std::nullopt;
  }
  SampledJob job{.stacks = table_.stacks};
  for (const auto& [id, track] : tracks_) {
    job.ranks.push_back(track.result());
  }
  return Profile{.source = "the job's stacks",
                 .has_exact_lines = true,
                 .names = table_.names,
                 .sampled = std::make_shared<const SampledJob>(std::move(job))};
}

}  // namespace gpusleuth::analysis
