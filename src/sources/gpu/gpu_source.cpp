#include "sources/gpu/gpu_source.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "sources/gpu/supervisor.hpp"

namespace gpusleuth {
namespace {

// Runs a Supervisor on a thread of its own, and guards it with a mutex.
class GpuSource final : public Source {
 public:
  GpuSource(GpuPlan plan, std::function<void()> on_state_change)
      : supervisor_(std::move(plan)), on_state_change_(std::move(on_state_change)) {}

  ~GpuSource() override {
    change([&] { stopping_ = true; });
    thread_.join();
  }

  void begin(TimePoint tick) override {
    std::unique_lock lock(mutex_);
    supervisor_.begin_round(tick);
    const bool has_work = supervisor_.has_work_on_ticks();
    lock.unlock();
    if (has_work) {
      eventfd_write(wake_.get(), 1);
    }
  }

  void wait(TimePoint deadline) override {
    std::unique_lock lock(mutex_);
    settled_.wait_until(lock, deadline, [&] { return supervisor_.settled(); });
  }

  void contribute(Frame& frame) override {
    const std::lock_guard lock(mutex_);
    supervisor_.contribute(frame, Clock::now());
  }

  void note_events(std::span<const Event> events) override {
    const std::lock_guard lock(mutex_);
    supervisor_.note_events(events);
  }

  std::vector<ReadSchedule*> schedules() override {
    std::vector<ReadSchedule*> schedules;
    for (ReadSchedule& schedule : supervisor_.schedules()) {
      schedules.push_back(&schedule);
    }
    return schedules;
  }

  void set_released(bool released) override {
    change([&] { supervisor_.set_released(released); });
  }

  bool holds_devices() override {
    const std::lock_guard lock(mutex_);
    return supervisor_.holds_devices();
  }

  double child_cpu_seconds() override {
    const std::lock_guard lock(mutex_);
    return supervisor_.child_cpu_seconds();
  }

 private:
  // Runs the action under the lock, and wakes the thread.
  template <class Action>
  void change(Action action) {
    {
      const std::lock_guard lock(mutex_);
      action();
    }
    eventfd_write(wake_.get(), 1);
  }

  void run() {
    CpuStopwatch cpu;
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      const TimePoint next = supervisor_.step(Clock::now());
      const auto sockets = supervisor_.sockets();
      const bool state_changed = supervisor_.consume_state_change();
      const bool settled = supervisor_.settled();
      supervisor_.add_overhead(cpu.lap());
      lock.unlock();
      if (state_changed) {
        on_state_change_();
      }
      if (settled) {
        settled_.notify_all();
      }
      sleep_until(next, sockets);
      lock.lock();
    }
  }

  void sleep_until(TimePoint next, const std::array<int, 2>& sockets) const {
    std::array<pollfd, 3> watched{{{wake_.get(), POLLIN}, {sockets[0], POLLIN}, {sockets[1], POLLIN}}};
    poll(watched.data(), watched.size(), milliseconds_until(next));
    if (eventfd_t count = 0; watched[0].revents != 0) {
      eventfd_read(wake_.get(), &count);
    }
  }

  std::mutex mutex_;
  std::condition_variable settled_;
  Supervisor supervisor_;
  std::function<void()> on_state_change_;
  bool stopping_ = false;
  Fd wake_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::thread thread_{[this] { run(); }};
};

}  // namespace

std::unique_ptr<Source> make_gpu_source(GpuPlan plan, std::function<void()> on_state_change) {
  return std::make_unique<GpuSource>(std::move(plan), std::move(on_state_change));
}

}  // namespace gpusleuth
