#include "agent/jobs/job_profiler.hpp"

namespace gpusleuth {

JobProfiler::JobProfiler(Settings settings, ProcessSampler& processes)
    : record_(std::move(settings.record)), stacks_(processes, unix_seconds()) {
  if (!settings.timeline_folder.empty()) {
    timelines_.emplace(settings.timeline_folder, settings.wants_timeline);
  }
}

void JobProfiler::keep(const StackRecord& record) {
  profiles_.add(record);
  record_(record);
}

void JobProfiler::sample() {
  stacks_.sample(is_capturing(), [&](const RankId& rank, StackId stack) {
    if (timelines_) {
      timelines_->add_sample(rank, stack);
    }
  });
}

bool JobProfiler::update(double time, uint64_t steps, const StackProfiler::Counters& counters) {
  last_time_ = time;
  last_steps_ = steps;
  if (auto window = stacks_.update(time, steps, counters, is_capturing())) {
    keep(std::move(*window));
  }
  return timelines_ &&
         timelines_->update(stacks_.ranks(), profiles_.is_past_warm_up(), std::bind_front(&JobProfiler::keep, this));
}

void JobProfiler::finish() {
  if (!timelines_ || !timelines_->is_capturing()) {
    return;
  }
  // The timeline's last samples may have stacks that no window has brought yet.
  if (auto window = stacks_.update(last_time_, last_steps_, {}, true)) {
    keep(std::move(*window));
  }
  timelines_->finish(std::bind_front(&JobProfiler::keep, this));
}

std::vector<std::string> JobProfiler::notes() const {
  if (timelines_) {
    return timelines_->notes();
  }
  return std::vector<std::string>();
}

}  // namespace gpusleuth
