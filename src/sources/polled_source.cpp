#include "sources/polled_source.hpp"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <iterator>
#include <mutex>

#include "base/system/background_thread.hpp"

namespace gpusleuth {
namespace {

// How often to look for something that the machine lacked.
constexpr Duration kAbsentPeriod = 5s;

// How long a read may wait behind others before it gets a thread of its own.
constexpr Duration kLongestQueueTime = 15ms;

}  // namespace

// One source. Shared::mutex guards all but `schedule` and `poll`.
struct PolledSources::Reader {
  Reader(std::string name, PeriodRange periods, PollFunction function)
      : schedule(name, "all", periods, false), poll(std::move(function)), status{std::move(name)} {}

  void store(Poll result, const Status& outcome, Duration took, double cpu_seconds) {
    latest.samples = std::move(result.samples);
    latest.node = std::move(result.node);
    std::ranges::move(result.events, std::back_inserter(latest.events));

    status = {status.name, SourceState::up};
    if (!outcome) {
      status.set_down(outcome.error().message, outcome.error().code);
    }
    status.seconds = to_seconds(took);
    timer.finished(cpu_seconds);
    if (status.code == source_errors::kAbsent) {
      status.state = SourceState::absent;
      schedule.cost_seconds = 0;
      schedule.real_interval_seconds = 0;
    } else {
      schedule.cost_seconds = timer.cost();
      schedule.real_interval_seconds = timer.interval();
    }
  }

  ReadSchedule schedule;
  PollFunction poll;
  ReadTimer timer;
  bool is_busy = false;     // it is queued or running
  bool is_awaited = false;  // it is busy since the latest begin()
  TimePoint queued_at;      // of the latest read
  Poll latest;
  SourceStatus status;
};

struct PolledSources::Shared {
  // The body of a worker thread. Only one worker stays once the queue is empty.
  void work() {
    CpuStopwatch cpu;
    std::unique_lock lock(mutex);
    while (!stopping && (!queue.empty() || !has_idle_worker)) {
      if (queue.empty()) {
        has_idle_worker = true;
        work_queued.wait(lock, [&] { return stopping || !queue.empty(); });
        has_idle_worker = false;
      } else {
        run_next(lock, cpu);
      }
    }
    progress.notify_all();
  }

  // Runs the first read of the queue, without the lock while it reads.
  void run_next(std::unique_lock<std::mutex>& lock, CpuStopwatch& cpu) {
    Reader& reader = *queue.front();
    queue.pop_front();
    const TimePoint start = Clock::now();
    lock.unlock();

    Poll result;
    const Status outcome = reader.poll(result);
    for (Sample& sample : result.samples) {
      sample.read_at = start;
    }

    lock.lock();
    reader.store(std::move(result), outcome, Clock::now() - start, cpu.lap());
    reader.is_busy = false;
    reader.is_awaited = false;
    if (!has_awaited_reads()) {
      progress.notify_all();
    }
  }

  [[nodiscard]] bool has_awaited_reads() const { return std::ranges::any_of(readers, &Reader::is_awaited); }

  std::mutex mutex;
  std::condition_variable work_queued;
  std::condition_variable progress;  // the last awaited read has finished, or a worker has ended
  std::deque<Reader> readers;
  std::deque<Reader*> queue;
  bool has_idle_worker = false;
  bool stopping = false;
};

PolledSources::PolledSources(Duration timeout) : shared_(std::make_shared<Shared>()), timeout_(timeout) {}

PolledSources::~PolledSources() {
  std::unique_lock lock(shared_->mutex);
  shared_->stopping = true;
  shared_->work_queued.notify_all();
  shared_->progress.wait(lock, [&] { return !shared_->has_idle_worker; });
}

void PolledSources::add(std::string name, PeriodRange periods, PollFunction poll) {
  shared_->readers.emplace_back(std::move(name), periods, std::move(poll));
}

void PolledSources::start_workers(size_t count) {
  for (size_t started = 0; started < count; ++started) {
    // If no thread can be started, the reads stay queued and the next tick tries again.
    (void)start_background_thread([shared = shared_] { shared->work(); });
  }
}

void PolledSources::begin(TimePoint tick) {
  std::unique_lock lock(shared_->mutex);
  began_ = Clock::now();
  for (Reader& reader : shared_->readers) {
    reader.is_awaited = !reader.is_busy && reader.timer.due(tick);
    if (!reader.is_awaited) {
      continue;
    }
    Duration period = reader.schedule.period;
    if (reader.status.state == SourceState::absent) {
      period = std::max(period, kAbsentPeriod);
    }
    reader.timer.started(tick, period);
    reader.is_busy = true;
    reader.queued_at = began_;
    shared_->queue.push_back(&reader);
  }
  if (shared_->queue.empty()) {
    return;
  }
  std::ranges::stable_sort(shared_->queue, {}, [](const Reader* reader) { return reader->status.seconds; });
  const bool has_idle_worker = shared_->has_idle_worker;
  lock.unlock();
  if (has_idle_worker) {
    shared_->work_queued.notify_one();
  } else {
    start_workers(1);
  }
}

void PolledSources::wait(TimePoint deadline) {
  std::unique_lock lock(shared_->mutex);
  const auto has_finished = [&] { return !shared_->has_awaited_reads(); };
  shared_->progress.wait_until(lock, std::min(deadline, began_ + kLongestQueueTime), has_finished);
  start_workers(shared_->queue.size());
  // By then every read that has not finished is overdue, and contribute() reports it.
  shared_->progress.wait_until(lock, std::min(deadline, began_ + timeout_), has_finished);
}

void PolledSources::contribute(Frame& frame) {
  const std::lock_guard lock(shared_->mutex);
  const TimePoint now = Clock::now();
  for (Reader& reader : shared_->readers) {
    Poll& latest = reader.latest;
    SourceStatus& status = frame.sources.emplace_back(reader.status);
    if (const Duration running = now - reader.queued_at; reader.is_busy && running >= timeout_) {
      status.set_down("a read has not returned", source_errors::kNoAnswer);
      status.seconds = to_seconds(running);
    } else {
      frame.samples.insert(frame.samples.end(), latest.samples.begin(), latest.samples.end());
    }
    std::ranges::move(latest.events, std::back_inserter(frame.events));
    latest.events.clear();
    if (latest.node) {
      frame.node = std::move(latest.node);
    }
  }
}

std::vector<ReadSchedule*> PolledSources::schedules() {
  std::vector<ReadSchedule*> schedules;
  schedules.reserve(shared_->readers.size());
  for (Reader& reader : shared_->readers) {
    schedules.push_back(&reader.schedule);
  }
  return schedules;
}

}  // namespace gpusleuth
