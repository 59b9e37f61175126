#include "trackers/destination.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "base/log.hpp"
#include "base/strings/unicode.hpp"
#include "base/system/background_thread.hpp"
#include "base/text.hpp"

namespace gpusleuth {
namespace {

constexpr size_t kLargestBacklog = 250'000;  // 6 MB
constexpr Duration kShortestPause = 500ms;
constexpr Duration kLongestPause = 30s;

using Lock = std::unique_lock<std::mutex>;

// Queues a tracker's data, and delivers it with retries. The caller and the delivering thread share ownership of it, so
// a thread that hangs can be left behind.
class DeliveryQueue {
 public:
  DeliveryQueue(std::string name, std::unique_ptr<Destination> destination, Duration interval)
      : name_(std::move(name)), destination_(std::move(destination)), interval_(interval) {}

  void add(double time, int64_t step, const std::vector<Scalar>& scalars) {
    const Lock lock(mutex_);
    for (const Scalar& scalar : scalars) {
      if (std::isfinite(scalar.value)) {
        ++missing_points_;
        if (!stopped_) {
          backlog_.add(scalar.tag, {time, step, scalar.value});
        }
      }
    }
    if (backlog_.size() >= kLargestBatch) {
      changed_.notify_all();
    }
  }

  void conclude(Conclusion conclusion) {
    const Lock lock(mutex_);
    conclusion_ = std::move(conclusion);
    changed_.notify_all();
  }

  Status close(bool succeeded, Duration timeout) {
    Lock lock(mutex_);
    succeeded_ = succeeded;
    changed_.notify_all();
    const bool in_time = changed_.wait_for(lock, timeout, [&] { return stopped_; });
    stopped_ = true;
    changed_.notify_all();

    std::vector<std::string> missing;
    if (missing_points_ > 0) {
      missing.push_back(counted(static_cast<double>(missing_points_), "point"));
    }
    if (conclusion_ || missing_conclusion_) {
      missing.emplace_back("the verdict");
    }
    if (missing.empty() && ended_) {
      return {};
    }
    if (missing.empty()) {
      missing.emplace_back("the run's end");
    }
    std::string reason = problem_;
    if (reason.empty()) {
      reason = in_time ? cause_of_loss_ : "out of time";
    }
    return fail("{}: {} did not arrive: {}", name_, join(missing, " and "), reason);
  }

  void abandon() {
    const Lock lock(mutex_);
    stopped_ = true;
    changed_.notify_all();
  }

  void stop(const std::string& problem) {
    Lock lock(mutex_);
    note(lock, {DeliveryError::Next::stop, problem});
  }

  void run() {
    Lock lock(mutex_);
    Duration pause = kShortestPause;
    while (!stopped_) {
      const bool closing = succeeded_.has_value();
      if (!catch_up(lock)) {
        // Where nothing ever answered, waiting longer would only hold up the job's exit.
        stopped_ = stopped_ || (closing && !opened_);
        if (closing) {
          pause = kShortestPause;
        }
        changed_.wait_for(lock, pause, [&] { return stopped_ || (succeeded_ && !closing); });
        pause = std::min(2 * pause, kLongestPause);
        continue;
      }
      pause = kShortestPause;
      stopped_ = stopped_ || closing;
      changed_.wait_for(lock, interval_,
                        [&] { return stopped_ || succeeded_ || conclusion_ || backlog_.size() >= kLargestBatch; });
    }
    changed_.notify_all();
  }

 private:
  // Delivers all that is due, and returns false where it must be called again. The verdict and the run's end go
  // first, as time may run out during a long backlog.
  bool catch_up(Lock& lock) {
    if (!opened_) {
      if (!attempt(lock, [&] { return destination_->open(); })) {
        return false;
      }
      opened_ = true;
    }
    bool going = true;
    for (bool due = true; going && !stopped_;) {
      if (conclusion_) {
        going = send_conclusion(lock);
      } else if (succeeded_ && !end_settled_) {
        going = send_end(lock, *succeeded_);
      } else if (due && (!batch_.empty() || backlog_.size() > 0)) {
        going = send_points(lock);
        due = succeeded_ || backlog_.size() >= kLargestBatch;
      } else {
        break;
      }
    }
    return going;
  }

  bool send_conclusion(Lock& lock) {
    auto conclusion = std::exchange(conclusion_, std::nullopt).value_or(Conclusion{});
    missing_conclusion_ = true;
    const Delivery delivery = attempt(lock, [&] { return destination_->write(conclusion); });
    missing_conclusion_ = !delivery;
    if (!settled(delivery) && !conclusion_) {
      conclusion_ = std::move(conclusion);
    }
    return settled(delivery);
  }

  bool send_end(Lock& lock, bool succeeded) {
    const Delivery delivery = attempt(lock, [&] { return destination_->end(succeeded); });
    ended_ = delivery.has_value();
    end_settled_ = settled(delivery);
    return end_settled_;
  }

  bool send_points(Lock& lock) {
    if (batch_.empty()) {
      batch_ = backlog_.pop_batch(kLargestBatch);
    }
    const Delivery delivery = attempt(lock, [&] { return destination_->write(batch_); });
    if (delivery) {
      missing_points_ -= batch_.size();
    }
    if (settled(delivery)) {
      batch_.clear();
    }
    return settled(delivery);
  }

  static bool settled(const Delivery& delivery) {
    return delivery || delivery.error().next == DeliveryError::Next::skip;
  }

  template <class Call>
  Delivery attempt(Lock& lock, const Call& call) {
    lock.unlock();
    Delivery delivery;
    try {
      delivery = call();
    } catch (const std::exception& error) {
      delivery = tl::unexpected(DeliveryError{DeliveryError::Next::stop, error.what()});
    }
    lock.lock();
    if (!delivery) {
      note(lock, delivery.error());
    } else {
      problem_.clear();
    }
    return delivery;
  }

  void note(Lock& lock, const DeliveryError& error) {
    problem_ = printable(error.message);
    if (error.next == DeliveryError::Next::skip) {
      cause_of_loss_ = problem_;
    }
    // Once close() is waiting, it reports the problem instead.
    if (!succeeded_ && !std::exchange(warned_, true)) {
      lock.unlock();
      if (error.next == DeliveryError::Next::retry) {
        log::warning("{}: {}; will keep trying", name_, error.message);
      } else {
        log::warning("{}: {}", name_, error.message);
      }
      lock.lock();
    }
    stopped_ = stopped_ || error.next == DeliveryError::Next::stop;
  }

  const std::string name_;
  const std::unique_ptr<Destination> destination_;
  const Duration interval_;

  std::mutex mutex_;  // guards all below, and is never held while the destination works
  std::condition_variable changed_;
  Backlog backlog_{kLargestBacklog};
  std::vector<TaggedPoint> batch_;  // on its way; the thread's alone
  std::optional<Conclusion> conclusion_;
  std::optional<bool> succeeded_;  // set by close()
  size_t missing_points_ = 0;
  bool missing_conclusion_ = false;
  bool opened_ = false;
  bool ended_ = false;
  bool end_settled_ = false;
  bool stopped_ = false;
  std::string problem_;  // of the latest attempt
  std::string cause_of_loss_ = "more came than could be kept, so the curves were thinned";
  bool warned_ = false;
};

class BackgroundTracker : public Tracker {
 public:
  explicit BackgroundTracker(std::shared_ptr<DeliveryQueue> queue) : queue_(std::move(queue)) {
    if (const Status started = start_background_thread([shared = queue_] { shared->run(); }); !started) {
      queue_->stop(started.error().message);
    }
  }
  ~BackgroundTracker() override { queue_->abandon(); }

  void add(double time, int64_t step, const std::vector<Scalar>& scalars) override { queue_->add(time, step, scalars); }

  void conclude(double time, int64_t step, const std::string& verdict, const std::string& report) override {
    queue_->conclude({time, step, valid_utf8(verdict), valid_utf8(report)});
  }

  Status close(bool succeeded, Duration timeout) override { return queue_->close(succeeded, timeout); }

 private:
  std::shared_ptr<DeliveryQueue> queue_;
};

}  // namespace

std::unique_ptr<Tracker> make_tracker(std::string name, std::unique_ptr<Destination> destination, Duration interval) {
  return std::make_unique<BackgroundTracker>(
      std::make_shared<DeliveryQueue>(std::move(name), std::move(destination), interval));
}

}  // namespace gpusleuth
