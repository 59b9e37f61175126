#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "base/system/background_thread.hpp"
#include "model/readings/frame.hpp"

namespace gpusleuth {

// Work that may hang, done on a thread of its own, one run at a time. The caller only ever reads the latest answer.
template <class Answer>
class BackgroundTask {
 public:
  // An answer outlasts failures for `lifetime`, so that a restart of the other side moves no series.
  BackgroundTask(std::string name, Duration lifetime) : lifetime_(lifetime) { shared_->status.name = std::move(name); }

  // Does nothing while a run is under way, or if the last began less than `rest` ago. The work must own what it uses.
  bool start(Duration rest, std::function<Result<Answer>()> work) {
    const TimePoint now = Clock::now();
    const std::lock_guard lock(shared_->mutex);
    if (shared_->busy || (began_ && now - *began_ < rest)) {
      return false;
    }
    began_ = now;
    shared_->busy = start_background_thread([shared = shared_, work = std::move(work), now] {
                      shared->finish(work(), now);
                    }).has_value();
    return true;
  }

  void await(Duration patience) const {
    std::unique_lock lock(shared_->mutex);
    shared_->finished.wait_for(lock, patience, [&] { return !shared_->busy; });
  }

  [[nodiscard]] bool is_busy() const {
    const std::lock_guard lock(shared_->mutex);
    return shared_->busy;
  }

  // Empty before the first, and once it is too old.
  [[nodiscard]] std::shared_ptr<const Answer> answer() const {
    static const auto none = std::make_shared<const Answer>();
    const std::lock_guard lock(shared_->mutex);
    if (shared_->answer && Clock::now() - shared_->answered <= lifetime_) {
      return shared_->answer;
    }
    return none;
  }

  [[nodiscard]] SourceStatus status() const {
    constexpr Duration kLongestRun = 15s;
    const std::lock_guard lock(shared_->mutex);
    const bool hangs = shared_->busy && began_ && Clock::now() - *began_ > kLongestRun;
    if (hangs) {
      return SourceStatus{shared_->status.name, SourceState::down, "it does not answer"};
    }
    return shared_->status;
  }

 private:
  struct Shared {
    std::mutex mutex;
    std::condition_variable finished;
    bool busy = false;
    SourceStatus status;
    std::shared_ptr<const Answer> answer;
    TimePoint answered;

    void finish(Result<Answer> result, TimePoint began) {
      const std::lock_guard lock(mutex);
      status = {status.name, result ? SourceState::up : SourceState::down, result ? "" : result.error().message,
                to_seconds(Clock::now() - began)};
      if (result) {
        answer = std::make_shared<const Answer>(std::move(*result));
        answered = Clock::now();
      }
      busy = false;
      finished.notify_all();
    }
  };

  Duration lifetime_;
  std::optional<TimePoint> began_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace gpusleuth
