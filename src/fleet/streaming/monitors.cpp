#include "fleet/streaming/monitors.hpp"

#include <algorithm>

#include "analysis/state/state_archive.hpp"
#include "base/strings/timestamp.hpp"
#include "model/findings/named_finding.hpp"

namespace gpusleuth::fleet {
namespace {

constexpr int64_t kRepeatMs = 300'000;
constexpr int64_t kShortestSilenceMs = 120'000;
constexpr int64_t kForgottenAfterMs = 86'400'000;
constexpr auto kSource = "the stream";

Diagnoser make_diagnoser() { return Diagnoser({.source = kSource, .horizon = kWatchHorizon}); }

// A flag that states of version 1 do not have.
struct SinceVersion2 {
  bool& flag;

  template <class Archive>
  void serialize(Archive& archive) {
    if (archive.version >= 2) {
      archive(flag);
    }
  }
};

double seconds_of(int64_t milliseconds) { return static_cast<double>(milliseconds) / 1000; }

}  // namespace

int64_t FindingChanges::repeat_ms() const { return emitted_ms_ + kRepeatMs; }

void FindingChanges::emit(Record record, int64_t time_ms, const RecordSink& sink) {
  std::map<std::string, Severity> now;
  for (const Finding& finding : record.state.findings) {
    now[finding.key] = finding.severity;
  }
  // So that a job or a pause that is shorter than the time between repeats is billed too.
  const bool has_new_holder = std::ranges::any_of(record.state.gpus, [](const EntitySummary& gpu) {
    return gpu.seconds > 0 && gpu.seconds <= seconds_of(kPeriodMs);
  });
  if (now == emitted_ && time_ms < repeat_ms() && !record.is_last && !has_new_holder) {
    return;
  }
  for (const auto& [key, severity] : now) {
    if (!emitted_.contains(key)) {
      record.opened.push_back(key);
    }
  }
  for (const auto& [key, severity] : emitted_) {
    if (!now.contains(key)) {
      record.resolved.push_back(key);
    }
  }
  emitted_ = std::move(now);
  emitted_ms_ = time_ms;
  record.state.time = seconds_of(time_ms);
  sink(record);
}

HostMonitor::HostMonitor(std::string host) : host_(std::move(host)), diagnoser_(make_diagnoser()) {}

void HostMonitor::observe(const WireFrame& frame, const RecordSink& sink) {
  if (open_end_ms_ == 0) {
    catch_up(end_of_period(frame.time_ms) - kPeriodMs, sink);
    if (is_forgotten_) {
      *this = HostMonitor(host_);
    }
    open_end_ms_ = end_of_period(frame.time_ms);
    faults_.clear();
    is_judged_ = false;
  }
  int64_t gap_ms = 0;
  if (last_frame_ms_ >= 0) {
    gap_ms = frame.time_ms - last_frame_ms_;
  }
  // Readings from before a long silence say nothing about the present.
  if (seconds_of(gap_ms) > kWatchHorizon && spacing_ms_ > 0 && gap_ms > 4 * spacing_ms_) {
    diagnoser_.forget_readings();
  }
  spacing_ms_ = gap_ms;
  last_frame_ms_ = frame.time_ms;
  origin_ = frame.origin;
  is_judged_ = is_judged_ || frame.is_judged;
  for (const Point& point : frame.points) {
    diagnoser_.observe(point);
  }
  for (const Finding& fault : frame.faults) {
    faults_[fault.key] = encode_fault(fault);
  }
}

NodeState HostMonitor::state() {
  AgentReport report{.is_complete = is_judged_};
  for (const auto& [key, bytes] : faults_) {
    if (auto fault = decode_fault(bytes, host_)) {
      report.findings.push_back(std::move(*fault));
    }
  }
  diagnoser_.set_agent_report(host_, std::move(report));
  NodeState state = state_of(host_, diagnoser_.conclude());
  state.origin = origin_;
  return state;
}

std::map<std::string, JobPart> HostMonitor::close(const RecordSink& sink) {
  done_ms_ = std::exchange(open_end_ms_, 0);
  diagnoser_.finish();
  const std::vector<Pace> paces = diagnoser_.collect_paces();
  // An agent that has let go of its GPUs does not judge.
  if (is_judged_) {
    std::set<std::string> names;
    std::ranges::transform(paces, std::inserter(names, names.end()), [](const Pace& pace) { return pace.gpu->name; });
    diagnoser_.set_listed_gpus(host_, seconds_of(done_ms_), names);
  }
  Record record{.state = state()};
  record.state.utilization = mean_utilization(paces);
  changes_.emit(std::move(record), done_ms_, sink);
  return job_parts_of(paces);
}

int64_t HostMonitor::wake_ms() const {
  if (is_forgotten_ || last_frame_ms_ < 0) {
    return 0;
  }
  const int64_t silent_ms =
      end_of_period(last_frame_ms_ + std::clamp(3 * spacing_ms_, kShortestSilenceMs, kForgottenAfterMs));
  if (done_ms_ < silent_ms) {
    return silent_ms;
  }
  return changes_.repeat_ms();
}

void HostMonitor::catch_up(int64_t until_ms, const RecordSink& sink) {
  while (wake_ms() != 0 && wake_ms() <= until_ms) {
    done_ms_ = wake_ms();
    is_forgotten_ = done_ms_ - last_frame_ms_ >= kForgottenAfterMs;
    Record record{.state = {.name = host_, .origin = origin_}, .is_last = is_forgotten_};
    if (!is_forgotten_) {
      record.state = state();
      // Its faults may be why it fell silent, so they stay.
      std::erase_if(record.state.findings, is_job_problem);
      record.state.problem = "its last frame is of " + rfc3339(seconds_of(last_frame_ms_));
      record.state.findings.push_back(unreachable(host_, record.state.problem, kSource));
    }
    changes_.emit(std::move(record), done_ms_, sink);
  }
}

std::string HostMonitor::save() const {
  return analysis::serialize_state(diagnoser_.save(), changes_, origin_, faults_, last_frame_ms_, spacing_ms_, done_ms_,
                                   is_judged_);
}

Status HostMonitor::load(std::string_view saved) {
  std::string diagnoser_state;
  return analysis::deserialize_state(saved, diagnoser_state, changes_, origin_, faults_, last_frame_ms_, spacing_ms_,
                                     done_ms_, SinceVersion2{is_judged_})
      .and_then([&] { return diagnoser_.load(diagnoser_state); });
}

void JobMonitor::observe(std::vector<JobPart> parts, int64_t end_ms, const RecordSink& sink) {
  catch_up(end_ms - kPeriodMs, sink);
  std::ranges::stable_sort(parts, {}, &JobPart::host);
  const auto twice = std::ranges::unique(parts, {}, &JobPart::host);
  parts.erase(twice.begin(), twice.end());
  if (!track_) {
    track_.emplace(kWatchHorizon);
  }
  track_->observe(parts, seconds_of(end_ms));
  done_ms_ = end_ms;
  Record record = track_->conclude(job_step_, kSource);
  // Most jobs never have a finding, and so no record.
  if (changes_.has_findings() || !record.state.findings.empty()) {
    changes_.emit(std::move(record), end_ms, sink);
  }
}

int64_t JobMonitor::wake_ms() const {
  if (!track_) {
    return 0;
  }
  return end_of_period(std::llround(track_->ends_at() * 1000));
}

void JobMonitor::catch_up(int64_t until_ms, const RecordSink& sink) {
  if (const int64_t due_ms = wake_ms(); due_ms != 0 && due_ms <= until_ms) {
    if (changes_.has_findings()) {
      changes_.emit({true, {.name = job_step_}, {}, {}, true}, due_ms, sink);
    }
    *this = JobMonitor(job_step_);
  }
}

std::string JobMonitor::save() const { return analysis::serialize_state(track_, changes_, done_ms_); }

Status JobMonitor::load(std::string_view saved) {
  return analysis::deserialize_state(saved, track_, changes_, done_ms_);
}

std::string encode_job_part(const JobPart& part) { return analysis::serialize_state(part); }

Result<JobPart> decode_job_part(std::string_view bytes) {
  JobPart part;
  return analysis::deserialize_state(bytes, part).map([&] { return std::move(part); });
}

}  // namespace gpusleuth::fleet
