#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <cstddef>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "base/log.hpp"
#include "base/text.hpp"
#include "store/recording/chunk.hpp"
#include "store/recording/recording.hpp"
#include "store/recording/recording_writer.hpp"

namespace gpusleuth {
namespace {

constexpr Duration kCommitDelay = 3s;  // leaves the disk 2 s of the 5 that are promised
constexpr Duration kCloseTimeout = 5s;
constexpr size_t kPointsWorthCommitting = 512;
constexpr size_t kMostQueued = 4096;  // 2 MiB

// Blocks all signals in this thread for its lifetime, so that a thread started meanwhile inherits that mask.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

// The thread shares it, and outlives the Recorder if the disk hangs.
struct Recorder::Shared {
  Settings settings;
  std::thread thread;
  bool waits_for_room = false;  // used only by the writing thread

  // The mutex guards all that follows it.
  std::mutex mutex;
  std::condition_variable changed;
  RecordingWriter::Batch queue;
  std::optional<TimePoint> due;  // of the queue's oldest entry
  size_t dropped = 0;
  size_t unusable = 0;
  bool drops_stacks = false;
  bool closing = false;
  std::optional<Status> outcome;  // once the file is closed

  [[nodiscard]] bool accepts() const { return !closing && !outcome; }

  // Call it with the mutex held, after adding to the queue. It wakes the writer for the first entry, to start its
  // timer, and when the queue is worth committing at once.
  void queued() {
    if (!due || queue.points.size() == kPointsWorthCommitting) {
      due = due.value_or(Clock::now() + kCommitDelay);
      changed.notify_all();
    }
  }

  // An agent runs for months, so its history waits for room. What comes meanwhile is dropped.
  bool goes_on_after(const Status& status) {
    const bool is_full =
        !status && settings.appends && (status.error().code == ENOSPC || status.error().code == EDQUOT);
    if (is_full && !waits_for_room) {
      log::warning("{}: {}; the history pauses until there is room", settings.path, status.error().message);
    } else if (status && waits_for_room) {
      log::info("{}: there is room again, and the history goes on", settings.path);
    }
    waits_for_room = is_full;
    return status || is_full;
  }

  Status write_until_closed() {
    RecordingWriter writer(settings);
    Status status = writer.open();
    bool warned = false;
    for (bool last = false; goes_on_after(status) && !last;) {
      std::unique_lock lock(mutex);
      changed.wait(lock, [&] { return closing || due; });
      changed.wait_until(lock, due.value_or(TimePoint()),
                         [&] { return closing || queue.points.size() >= kPointsWorthCommitting; });
      RecordingWriter::Batch batch = std::exchange(queue, {});
      due.reset();
      batch.merges = last = closing;
      const bool drops = dropped > 0;
      lock.unlock();
      changed.notify_all();
      if (drops && !std::exchange(warned, true)) {
        log::warning("{}: the disk does not keep up, so points are dropped", settings.path);
      }
      status = writer.write(batch);
    }
    return status;
  }

  void finish(const Status& status) {
    if (!status) {
      log::error("recording stops: {}: {}", settings.path, status.error().message);
    }
    const std::scoped_lock lock(mutex);
    outcome = status;
    if (!status) {
      outcome = fail_at(settings.path, status.error());
    }
    queue = {};
    changed.notify_all();
  }
};

Recorder::Recorder(Settings settings) : shared_(std::make_shared<Shared>()) {
  shared_->settings = std::move(settings);
  // Signals are for other threads, and SIGXFSZ would end the process where a write should only fail.
  const SignalsBlocked blocked;
  try {
    shared_->thread = std::thread([shared = shared_] {
      try {
        shared->finish(shared->write_until_closed());
      } catch (const std::exception& error) {
        shared->finish(fail("{}", error.what()));
      }
    });
  } catch (const std::system_error& error) {
    shared_->finish(fail_system("cannot start a thread", error.code().value()));
  }
}

Recorder::~Recorder() {
  if (shared_->thread.joinable()) {
    [[maybe_unused]] const Status closed = close(kCloseTimeout);
  }
}

void Recorder::observe(const Point& point) {
  Shared& shared = *shared_;
  std::unique_lock lock(shared.mutex);
  const auto has_room = [&] { return shared.queue.points.size() < kMostQueued; };
  shared.changed.wait(lock, [&] { return !shared.settings.may_wait || has_room() || !shared.accepts(); });
  if (!shared.accepts()) {
    return;
  }
  if (!point.entity || !to_milliseconds(point.time)) {
    ++shared.unusable;
  } else if (!has_room()) {
    ++shared.dropped;
  } else {
    shared.queue.points.push_back(point);
    shared.queued();
  }
}

void Recorder::keep(EpisodeRecord mark) {
  const std::scoped_lock lock(shared_->mutex);
  if (shared_->accepts() && shared_->queue.episodes.size() < kMostQueued) {
    shared_->queue.episodes.push_back(std::move(mark));
    shared_->queued();
  }
}

void Recorder::keep_stacks(const StackRecord& record) {
  auto row = encode_stack_row(record);
  const std::scoped_lock lock(shared_->mutex);
  if (!row || shared_->queue.stacks.size() >= kMostQueued) {
    shared_->drops_stacks = true;
  }
  if (shared_->accepts() && !shared_->drops_stacks) {
    shared_->queue.stacks.push_back(std::move(*row));
    shared_->queued();
  }
}

void Recorder::note(const std::string& key, const std::string& value) {
  const std::scoped_lock lock(shared_->mutex);
  if (shared_->accepts()) {
    shared_->queue.notes[key] = value;
    shared_->queued();
  }
}

Status Recorder::close(Duration timeout) {
  Shared& shared = *shared_;
  std::unique_lock lock(shared.mutex);
  shared.closing = true;
  shared.changed.notify_all();
  shared.changed.wait_for(lock, std::min<Duration>(timeout, 24h), [&] { return shared.outcome.has_value(); });
  if (shared.thread.joinable()) {
    if (shared.outcome) {
      shared.thread.join();
    } else {
      shared.thread.detach();
    }
  }
  const std::string& path = shared.settings.path;
  if (!shared.outcome) {
    return fail("{}: the last points are not written after {:g} s: the disk does not answer, or the file is locked",
                path, to_seconds(timeout));
  }
  if (*shared.outcome && shared.dropped > 0) {
    return fail("{}: dropped {}, since the disk did not keep up", path,
                counted(static_cast<double>(shared.dropped), "point"));
  }
  if (*shared.outcome && shared.drops_stacks) {
    return fail("{}: dropped the later stacks, since the disk did not keep up", path);
  }
  if (*shared.outcome && shared.unusable > 0) {
    return fail("{}: dropped {} without an entity or a valid time", path,
                counted(static_cast<double>(shared.unusable), "point"));
  }
  return *shared.outcome;
}

}  // namespace gpusleuth
