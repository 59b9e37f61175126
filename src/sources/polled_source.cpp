#include "sources/polled_source.hpp"

#include <algorithm>
#include <condition_variable>
#include <iterator>
#include <mutex>

namespace gpusleuth {
namespace {

// How often to look for something that the machine lacked.
constexpr Duration kAbsentPeriod = 5s;

}  // namespace

struct PolledSource::Shared {
  Shared(std::string name, Periods periods, PollFunction function)
      : pace(name, "all", periods, false), poll(std::move(function)), status{std::move(name)} {}

  void run() {
    CpuStopwatch cpu;
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [&] { return stopping || busy_since; });
      if (stopping) {
        return;
      }
      lock.unlock();
      Poll result;
      const TimePoint start = Clock::now();
      const Status outcome = poll(result);
      for (Sample& sample : result.samples) {
        sample.read_at = start;
      }
      lock.lock();
      store(std::move(result), outcome);
      status.seconds = to_seconds(Clock::now() - start);
      cadence.finished(cpu.lap());
      const bool absent = status.state == SourceState::absent;
      pace.cost_seconds = absent ? 0 : cadence.cost();
      pace.real_interval_seconds = absent ? 0 : cadence.interval();
      busy_since.reset();
      changed.notify_all();
    }
  }

  void store(Poll result, const Status& outcome) {
    latest.samples = std::move(result.samples);
    latest.node = std::move(result.node);
    std::ranges::move(result.events, std::back_inserter(latest.events));
    status.detail = outcome ? "" : outcome.error().message;
    status.code = outcome ? 0 : outcome.error().code;
    status.state = SourceState::up;
    if (!outcome) {
      if (status.code == source_errors::kAbsent) {
        status.state = SourceState::absent;
      } else {
        status.state = SourceState::down;
      }
    }
  }

  SamplingPace pace;
  PollFunction poll;
  std::mutex mutex;
  std::condition_variable changed;
  Cadence cadence;
  std::optional<TimePoint> busy_since;
  bool stopping = false;
  Poll latest;
  SourceStatus status;
};

PolledSource::PolledSource(std::string name, Periods periods, Duration timeout, PollFunction poll)
    : shared_(std::make_shared<Shared>(std::move(name), periods, std::move(poll))),
      timeout_(timeout),
      thread_([shared = shared_] { shared->run(); }) {}

PolledSource::~PolledSource() {
  std::unique_lock lock(shared_->mutex);
  shared_->stopping = true;
  const bool busy = shared_->busy_since.has_value();
  lock.unlock();
  shared_->changed.notify_all();
  if (busy) {
    thread_.detach();
  } else {
    thread_.join();
  }
}

void PolledSource::begin(TimePoint tick) {
  std::unique_lock lock(shared_->mutex);
  began_ = !shared_->busy_since && shared_->cadence.due(tick);
  if (began_) {
    const Duration period = shared_->pace.period;
    shared_->cadence.started(tick,
                             shared_->status.state == SourceState::absent ? std::max(period, kAbsentPeriod) : period);
    shared_->busy_since = Clock::now();
    lock.unlock();
    shared_->changed.notify_all();
  }
}

void PolledSource::wait(TimePoint deadline) {
  std::unique_lock lock(shared_->mutex);
  if (const auto since = shared_->busy_since; since && began_) {
    shared_->changed.wait_until(lock, std::min(deadline, *since + timeout_), [&] { return !shared_->busy_since; });
  }
}

void PolledSource::contribute(Frame& frame) {
  const std::lock_guard lock(shared_->mutex);
  SourceStatus& status = frame.sources.emplace_back(shared_->status);
  const Duration busy = Clock::now() - shared_->busy_since.value_or(Clock::now());
  if (busy >= timeout_) {
    status.set_down("a read has not returned", source_errors::kNoAnswer);
    status.seconds = to_seconds(busy);
  } else {
    frame.samples.insert(frame.samples.end(), shared_->latest.samples.begin(), shared_->latest.samples.end());
  }
  std::ranges::move(shared_->latest.events, std::back_inserter(frame.events));
  shared_->latest.events.clear();
  if (shared_->latest.node) {
    frame.node = std::move(shared_->latest.node);
  }
}

std::vector<SamplingPace*> PolledSource::paces() { return {&shared_->pace}; }

}  // namespace gpusleuth
