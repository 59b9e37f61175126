#include "fleet/stream/streams.hpp"

#include <algorithm>

#include "analysis/state/sealed_archive.hpp"
#include "base/strings/timestamp.hpp"
#include "model/findings/named_finding.hpp"

namespace gpusleuth::fleet {
namespace {

constexpr int64_t kRepeatMs = 300'000;
constexpr int64_t kShortestSilenceMs = 120'000;
constexpr int64_t kForgottenAfterMs = 86'400'000;
constexpr auto kSource = "the stream";

Diagnoser make_diagnoser() { return Diagnoser({.source = kSource, .horizon = kWatchHorizon}); }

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
    record.opened.insert(record.opened.end(), emitted_.contains(key) ? 0 : 1, key);
  }
  for (const auto& [key, severity] : emitted_) {
    record.resolved.insert(record.resolved.end(), now.contains(key) ? 0 : 1, key);
  }
  emitted_ = std::move(now);
  emitted_ms_ = time_ms;
  record.state.time = seconds_of(time_ms);
  sink(record);
}

HostStream::HostStream(std::string host) : host_(std::move(host)), diagnoser_(make_diagnoser()) {}

void HostStream::observe(const WireFrame& frame, const RecordSink& sink) {
  if (open_end_ms_ == 0) {
    catch_up(end_of_period(frame.time_ms) - kPeriodMs, sink);
    if (is_forgotten_) {
      *this = HostStream(host_);
    }
    open_end_ms_ = end_of_period(frame.time_ms);
    faults_.clear();
    is_judged_ = false;
  }
  const int64_t gap_ms = last_frame_ms_ < 0 ? 0 : frame.time_ms - last_frame_ms_;
  // What held before a long silence says nothing of now.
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

NodeState HostStream::state() {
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

std::map<std::string, Share> HostStream::close(const RecordSink& sink) {
  done_ms_ = std::exchange(open_end_ms_, 0);
  diagnoser_.finish();
  const std::vector<Pace> paces = diagnoser_.take_paces();
  // An agent that has let go of its GPUs does not judge.
  if (is_judged_) {
    std::set<std::string> names;
    std::ranges::transform(paces, std::inserter(names, names.end()), [](const Pace& pace) { return pace.gpu->name; });
    diagnoser_.set_listed_gpus(host_, seconds_of(done_ms_), names);
  }
  Record record{.state = state()};
  record.state.utilization = mean_utilization(paces);
  changes_.emit(std::move(record), done_ms_, sink);
  return shares_of(paces);
}

int64_t HostStream::wake_ms() const {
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

void HostStream::catch_up(int64_t until_ms, const RecordSink& sink) {
  while (wake_ms() != 0 && wake_ms() <= until_ms) {
    done_ms_ = wake_ms();
    is_forgotten_ = done_ms_ - last_frame_ms_ >= kForgottenAfterMs;
    Record record{.state = is_forgotten_ ? NodeState{.name = host_, .origin = origin_} : state(),
                  .is_last = is_forgotten_};
    if (!is_forgotten_) {
      // Its faults may be why it fell silent, so they stay.
      std::erase_if(record.state.findings, is_matter_of_job);
      record.state.problem = "its last frame is of " + rfc3339(seconds_of(last_frame_ms_));
      record.state.findings.push_back(unreachable(host_, record.state.problem, kSource));
    }
    changes_.emit(std::move(record), done_ms_, sink);
  }
}

std::string HostStream::save() const {
  return analysis::seal(diagnoser_.save(), changes_, origin_, faults_, last_frame_ms_, spacing_ms_, done_ms_,
                        is_judged_);
}

Status HostStream::load(std::string_view saved) {
  std::string learnt;
  return analysis::unseal(saved, learnt, changes_, origin_, faults_, last_frame_ms_, spacing_ms_, done_ms_,
                          SinceVersion2{is_judged_})
      .and_then([&] { return diagnoser_.load(learnt); });
}

void JobStream::observe(std::vector<Share> shares, int64_t end_ms, const RecordSink& sink) {
  catch_up(end_ms - kPeriodMs, sink);
  std::ranges::stable_sort(shares, {}, &Share::host);
  const auto twice = std::ranges::unique(shares, {}, &Share::host);
  shares.erase(twice.begin(), twice.end());
  if (!track_) {
    track_.emplace(kWatchHorizon);
  }
  track_->observe(shares, seconds_of(end_ms));
  done_ms_ = end_ms;
  Record record = track_->conclude(team_, kSource);
  // Most jobs never have a finding, and so no record.
  if (changes_.has_findings() || !record.state.findings.empty()) {
    changes_.emit(std::move(record), end_ms, sink);
  }
}

int64_t JobStream::wake_ms() const { return track_ ? end_of_period(std::llround(track_->ends_at() * 1000)) : 0; }

void JobStream::catch_up(int64_t until_ms, const RecordSink& sink) {
  if (const int64_t due_ms = wake_ms(); due_ms != 0 && due_ms <= until_ms) {
    if (changes_.has_findings()) {
      changes_.emit({true, {.name = team_}, {}, {}, true}, due_ms, sink);
    }
    *this = JobStream(team_);
  }
}

std::string JobStream::save() const { return analysis::seal(track_, changes_, done_ms_); }

Status JobStream::load(std::string_view saved) { return analysis::unseal(saved, track_, changes_, done_ms_); }

std::string encode_share(const Share& share) { return analysis::seal(share); }

Result<Share> decode_share(std::string_view bytes) {
  Share share;
  return analysis::unseal(bytes, share).map([&] { return std::move(share); });
}

}  // namespace gpusleuth::fleet
