#pragma once

#include "agent/jobs/stack_profiler.hpp"
#include "agent/jobs/timeline_captures.hpp"
#include "intake/job_profiles.hpp"

namespace gpusleuth {

// Finds out where a running job's time goes, from sampled stacks and, if the user wants them, from GPU timelines. Use
// it from one thread.
class JobProfiler {
 public:
  struct Settings {
    std::string timeline_folder;  // empty unless the hook is installed
    bool wants_timeline = false;  // capture one after the warm-up, without a request
    // Receives each window of samples and each timeline, for the recording.
    StackSink record = [](const StackRecord& /*record*/) {};
  };

  // `processes` must outlive this.
  JobProfiler(Settings settings, ProcessSampler& processes);

  StackProfiler& stacks() { return stacks_; }

  // Call it when stacks().next_sample() has come.
  void sample();

  // Call it once a second. `time` is in Unix seconds, and `steps` is the job's count so far. Returns whether the
  // capture of a timeline has just ended.
  bool update(double time, uint64_t steps, const StackProfiler::Counters& counters);

  // Call it once, when the watching has ended.
  void finish();

  [[nodiscard]] SharedList<Profile> profiles() const { return profiles_.profiles(); }
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  [[nodiscard]] bool is_capturing() const { return timelines_ && timelines_->is_capturing(); }
  void keep(const StackRecord& record);

  StackSink record_;
  StackProfiler stacks_;
  std::optional<TimelineCaptures> timelines_;
  JobProfiles profiles_;
  double last_time_ = unix_seconds();
  uint64_t last_steps_ = 0;
};

}  // namespace gpusleuth
