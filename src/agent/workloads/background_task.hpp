#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "base/system/background_thread.hpp"
#include "model/readings/frame.hpp"

namespace gpusleuth {

// Runs work that may hang on a thread of its own, one run at a time. The caller only ever reads the latest answer. One
// thread calls start(); any may call the rest.
template <class Answer>
class BackgroundTask {
 public:
  // `name` is that of its status. An answer stays valid for `lifetime`, even if later runs fail, so that a restart of
  // the other side changes no series.
  BackgroundTask(std::string name, Duration lifetime) : lifetime_(lifetime) { shared_->status.name = std::move(name); }

  // Starts a run, unless one is under way or the last began less than `rest` ago. Returns whether it did. The work must
  // own what it uses.
  bool start(Duration rest, std::function<Result<Answer>()> work) {
    const TimePoint now = Clock::now();
    const std::lock_guard lock(shared_->mutex);
    if (shared_->busy || (began_ && now - *began_ < rest)) {
      return false;
    }
    began_ = now;
    shared_->busy = start_background_thread([shared = shared_, work = std::move(work), now]() mutable {
                      Result<Answer> answer = work();
                      // What the work owns, such as a lock on a file, is released before anyone sees it end.
                      work = nullptr;
                      shared->finish(std::move(answer), now);
                    }).has_value();
    return true;
  }

  // Waits until no run is under way, or the timeout has passed.
  void await(Duration timeout) const {
    std::unique_lock lock(shared_->mutex);
    shared_->finished.wait_for(lock, timeout, [&] { return !shared_->busy; });
  }

  [[nodiscard]] bool is_busy() const {
    const std::lock_guard lock(shared_->mutex);
    return shared_->busy;
  }

  // Never null. It is a default-constructed Answer before the first success, and once the last is too old.
  [[nodiscard]] std::shared_ptr<const Answer> answer() const {
    static const auto none = std::make_shared<const Answer>();
    const std::lock_guard lock(shared_->mutex);
    if (shared_->answer && Clock::now() - shared_->answered <= lifetime_) {
      return shared_->answer;
    }
    return none;
  }

  // How the last run ended. A run that takes very long counts as down.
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
      status = {status.name, SourceState::up, "", to_seconds(Clock::now() - began)};
      if (result) {
        answer = std::make_shared<const Answer>(std::move(*result));
        answered = Clock::now();
      } else {
        status.state = SourceState::down;
        status.detail = result.error().message;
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
