#pragma once

#include "analysis/profile/stack_meanings.hpp"
#include "base/error.hpp"
#include "model/profiles/sampled_job.hpp"

namespace gpusleuth::analysis {

// Sums up the windows of one host's sampled stacks, and keeps a job's start and end apart from the time that is judged.
class SampleSums {
 public:
  SampleSums() = default;
  SampleSums(const SampleSums&) = delete;
  SampleSums& operator=(const SampleSums&) = delete;

  // Every window must come, in order. Of a window that is not `wanted`, only the new stacks are kept. Fails for a
  // window that names an unknown stack or has too many, after which no further window may be added.
  Status add(const StackWindow& window, bool wanted = true);

  // Whether some rank has enough time to be judged.
  [[nodiscard]] bool is_past_warm_up() const;

  // Returns the sums so far as a profile of its own. Absent if nothing was sampled.
  [[nodiscard]] std::optional<Profile> profile() const;

  [[nodiscard]] const StackTable& table() const { return table_; }

 private:
  // What one window shows of a rank.
  struct WindowEvidence {
    bool is_in_loop = false;
    bool keeps_gpu_busy = false;
    bool reads_result = false;
    bool compiles = false;
    bool imports = false;
  };

  // The sums of one rank. A window is judged only once a later one shows the loop still at work, so a last checkpoint
  // or a hang never is.
  struct Track {
    SampledRank rank;
    SampledTime waiting;         // from the last window with work on
    SampledTime first_compiles;  // up to the last compilation before the job settled
    uint64_t steps_at_first_compile = 0;
    uint64_t steps_at_last_compile = 0;
    unsigned results_between_compiles = 0;  // in how many windows one was read
    double busy_seconds = 0;                // of the GPU without a break, before the loop is seen
    std::optional<double> warm_up_seconds;  // that are left; absent until the loop has begun

    void add(const SampledTime& time, const WindowEvidence& evidence, uint64_t steps);
    [[nodiscard]] bool keeps_compiling() const;
    [[nodiscard]] SampledRank result() const;
  };

  Status add_stacks(const StackTable& added);
  WindowEvidence read_evidence(const RankSamples& samples, bool has_stepped);

  StackTable table_;
  StackMeanings meanings_{table_.names, table_.stacks};
  std::map<RankId, Track> tracks_;
  uint64_t steps_ = 0;
};

}  // namespace gpusleuth::analysis
