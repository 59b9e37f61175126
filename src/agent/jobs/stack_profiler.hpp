#pragma once

#include <random>
#include <set>

#include "agent/jobs/process_sampler.hpp"
#include "agent/jobs/stack_numbering.hpp"
#include "base/clock.hpp"

namespace gpusleuth {

// Samples the main threads of a job's ranks and DataLoader workers, within a budget of CPU time. It sums the samples
// over windows of time, together with the GPUs' counters. Use it from one thread.
class StackProfiler {
 public:
  // The readings since the last update.
  struct Counters {
    std::vector<Point> gpus;
    // The names of the GPUs that each process works on. Absent where the driver's process ids are not ours.
    std::optional<std::map<unsigned, std::set<std::string>>> holdings;
    bool may_use_other_gpus = false;
    double allowed_cpus = kUnknown;
  };

  // Receives each sample of a rank.
  using SampleSink = std::function<void(const RankId& rank, StackId stack)>;

  // `processes` must outlive this. `time` is now, in Unix seconds.
  StackProfiler(ProcessSampler& processes, double time) : processes_(processes), start_(time), window_start_(time) {}

  // Whether it is time to call set_processes() again.
  [[nodiscard]] bool wants_processes(std::span<const unsigned> pids) const;

  // Finds the ranks and workers among these processes. `cpu_seconds` is what reading them cost, which decides how soon
  // they are wanted again.
  void set_processes(std::span<const analysis::ProcessSample> processes, double cpu_seconds);

  [[nodiscard]] std::vector<RankId> ranks() const;

  // When sample() is due.
  [[nodiscard]] TimePoint next_sample() const { return next_sample_; }

  // Reads each rank and one worker. While a timeline is captured, it reads the ranks alone, and far more often.
  void sample(bool is_capturing, const SampleSink& sink);

  // Call it once a second. Returns a window if one ends now, as one always does while a timeline is being captured.
  std::optional<StackWindow> update(double time, uint64_t steps, const Counters& counters, bool is_capturing);

 private:
  struct Rank {
    RankSamples samples;
    std::vector<unsigned> workers;
    double readings = 0;  // of its GPUs in this window, with the sums of their values below
    double busy = 0;
    double pcie_bytes = 0;
  };

  void sample_worker();
  std::optional<StackId> number(unsigned pid, const MainThreadSample& sample);
  static void add_counters(Rank& rank, const Counters& counters);
  static RankSamples close_window(Rank& rank);

  ProcessSampler& processes_;
  StackNumbering numbering_;
  std::vector<Rank> ranks_;
  std::set<unsigned> known_pids_;
  TimePoint last_listing_;
  Duration listing_pause_{};

  double start_;
  double window_start_;
  TimePoint next_sample_ = TimePoint::max();
  Duration interval_ = 10ms;
  double cpu_seconds_ = 0;  // of the rounds in this window
  size_t rounds_ = 0;
  size_t worker_turn_ = 0;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace gpusleuth
