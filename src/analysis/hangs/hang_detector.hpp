#pragma once

// Tells from samples of a running job whether it hangs. docs/hangs.md gives the rules.
//
// Two clocks run. One counts the time without progress: no step, output, I/O, work on a GPU, or change in a rank's
// stack. The other counts the time without any sign of life, such as a rank that uses its CPU. Only the second makes a
// hang, since a long computation and an endless one look the same from outside.

#include <map>
#include <set>

#include "analysis/hangs/ranks.hpp"
#include "analysis/tracks/spin.hpp"
#include "model/jobs/stack_report.hpp"

namespace gpusleuth::analysis {

// A job that has made no progress for a long time.
struct Standstill {
  enum class Kind : uint8_t {
    long_phase,  // the job is in a phase that may take any time, and shows no life
    doubtful,    // it may hang, or be at work in a way that we cannot see
    hang,
  };

  Kind kind{};
  double seconds = 0;               // for how long
  std::string doubt;                // for the first two kinds, a whole sentence on why it is not called a hang
  std::vector<StackReport> stacks;  // without a host; empty for a long phase
};

// Follows one job. It does no I/O, and is for one thread.
class HangDetector {
 public:
  // Seconds without progress that make a hang, unless the job's own pauses are longer.
  static constexpr double kDefaultLimit = 100;

  // `limit` is the user's, in seconds. It is used as it is, and from the job's start.
  explicit HangDetector(std::optional<double> limit) : given_limit_(limit) {}

  // Whether the caller should fill in the sample's processes before observe(). Reading them is costly, and needless
  // while steps or GPUs show that the job works.
  [[nodiscard]] bool needs_processes(const JobSample& sample) const;

  // Samples must come in order of time. Returns the standstill that holds at this sample, if any.
  std::optional<Standstill> observe(const JobSample& sample);

  // Whether the job has been working again since the last standstill. What a dying job prints and does is not enough.
  [[nodiscard]] bool has_recovered() const { return !stood_still_; }

  // The processes that were taken for ranks in the last sample that had any.
  [[nodiscard]] const std::vector<unsigned>& rank_pids() const { return rank_pids_; }

 private:
  struct GpuCount {
    size_t working = 0;
    size_t spinning = 0;
    size_t unknown = 0;
  };

  // What one sample shows.
  struct Observation {
    JobRanks job;
    GpuCount gpus;
    std::vector<StackReport::State> states;  // of job.ranks
    bool has_stepped = false;                // it has printed a new step
    bool has_moved = false;                  // a rank's stack has changed, or a GPU works
    bool has_progress = false;
    bool has_life = false;
    bool is_held = false;            // by a person, or by a phase that may take any time
    const Rank* in_phase = nullptr;  // a rank that is in such a phase, if any
  };

  [[nodiscard]] bool has_steady_steps() const;
  [[nodiscard]] bool has_stepped(const JobSample& sample) const;
  [[nodiscard]] double limit() const;
  [[nodiscard]] GpuCount count_gpus(const JobSample& sample) const;
  bool follow_stacks(const JobRanks& job);
  bool follow_io(const JobSample& sample, double seconds);
  void evaluate(const JobSample& sample, double seconds, Observation& seen);
  void advance_clocks(const Observation& seen, double seconds);
  void note_recovery(const Observation& seen, double time);
  [[nodiscard]] std::string find_doubt(const JobSample& sample, const Observation& seen) const;
  [[nodiscard]] std::optional<Standstill> judge(const JobSample& sample, const Observation& seen) const;

  std::optional<double> given_limit_;
  std::optional<double> last_time_;
  double steps_ = 0;
  size_t step_lines_ = 0;
  std::map<std::string, GpuHistory> gpus_;  // by name
  double recent_io_bytes_ = 0;
  std::map<unsigned, Stack> last_stacks_;  // by pid
  std::vector<unsigned> rank_pids_;

  // What shows that the job has left its start-up behind, and works in a loop.
  double gpu_work_seconds_ = 0;
  std::set<size_t> seen_stacks_;  // hashes
  size_t returns_to_a_stack_ = 0;

  double seconds_without_progress_ = 0;
  double seconds_without_life_ = 0;
  double lifeless_phase_seconds_ = 0;
  double longest_pause_ = 0;

  bool stood_still_ = false;
  size_t ranks_at_standstill_ = 0;
  std::optional<double> first_move_since_;  // Unix time of the first move since the standstill
};

}  // namespace gpusleuth::analysis
