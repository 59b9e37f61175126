#include "sources/gpu/helper.hpp"

#include <fcntl.h>
#include <sys/prctl.h>

#include <algorithm>
#include <csignal>
#include <mutex>
#include <thread>

#include "sources/gpu/protocol.hpp"
#include "sources/gpu/shared_progress.hpp"

namespace gpusleuth {
namespace {

// After this long a request ends early, so that a slow GPU's core readings stay fresh.
constexpr Duration kRequestAllowance = 250ms;
constexpr size_t kMostProcesses = 1024;

class Helper {
 public:
  Helper(GpuBackend& backend, Fd socket, SharedProgress progress)
      : backend_(backend), socket_(std::move(socket)), progress_(std::move(progress)) {}

  // Every thread waits on the one socket, and there is always one to spare for when the others are stuck.
  [[noreturn]] void serve() {
    CpuStopwatch cpu;
    while (const auto request = receive_request(socket_.get())) {
      if (--idle_threads_ == 0) {
        ++idle_threads_;
        std::thread([this] { serve(); }).detach();
      }
      report_progress_to(&progress_[request->target]);
      note_driver_call();
      Reply reply = answer(*request);
      reply.target = request->target;
      reply.cpu_seconds = cpu.lap();
      ++idle_threads_;
      if (!send_message(socket_.get(), reply)) {
        break;
      }
    }
    // No destructor may run: it could wait for the driver.
    _exit(0);
  }

 private:
  struct Slot {
    std::mutex mutex;
    std::unique_ptr<GpuDevice> device;
    bool is_open = false;
  };

  Reply answer(const Request& request) {
    if (request.target == kDriverTarget) {
      return ask_driver(request);
    }
    return ask_gpu(request);
  }

  Reply ask_driver(const Request& request) {
    const std::lock_guard lock(slots_[kDriverTarget].mutex);
    Reply reply;
    if (auto inventory = backend_.inventory()) {
      reply.inventory = std::move(*inventory);
      reply.inventory.count = std::min(reply.inventory.count, kMostGpus);
      if (request.events) {
        reply.events = backend_.events();
      }
    } else {
      reply.driver_error = inventory.error();
    }
    return reply;
  }

  // Tells the agent which group is being read.
  void enter(const Request& request, Group group, bool may_be_slow) {
    // The time is written first. Otherwise the agent could apply the next call's shorter timeout to the last call.
    note_driver_call();
    progress_[request.target].group = group;
    progress_[request.target].may_be_slow = may_be_slow;
  }

  Reply ask_gpu(const Request& request) {
    Slot& slot = slots_.at(request.target);
    const std::lock_guard lock(slot.mutex);
    Reply reply;
    enter(request, Group::core, true);
    if (!slot.device) {
      slot.device = backend_.device(request.target - target_of(0));
    }
    if (!slot.is_open) {
      auto identity = slot.device->open();
      if (!identity) {
        reply.fault = identity.error();
        return reply;
      }
      reply.identity = std::move(*identity);
    }
    read_groups(*slot.device, request, reply);
    slot.is_open = !reply.fault;
    return reply;
  }

  void read_groups(GpuDevice& device, const Request& request, Reply& reply) {
    const TimePoint give_up = Clock::now() + kRequestAllowance;
    CpuStopwatch cpu;
    for (const Group group : request.groups) {
      enter(request, group, group != Group::core);
      auto data = device.read(group);
      if (!data) {
        reply.fault = data.error();
        return;
      }
      if (auto& processes = data->processes; processes && processes->size() > kMostProcesses) {
        std::ranges::sort(*processes, std::greater(), &GpuProcess::memory_bytes);
        processes->resize(kMostProcesses);
      }
      reply.readings.push_back({group, cpu.lap(), std::move(*data)});
      if (!request.thorough && group != Group::core && Clock::now() > give_up) {
        return;
      }
    }
  }

  GpuBackend& backend_;
  Fd socket_;
  SharedProgress progress_;
  std::atomic<int> idle_threads_ = 1;
  std::array<Slot, kMostGpus + 1> slots_;
};

}  // namespace

Error run_gpu_helper(GpuBackend& backend) {
  Fd socket(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3));
  auto progress = SharedProgress::map(STDOUT_FILENO);
  if (!progress) {
    return {"this command is for the agent's own use"};
  }
  // What a vendor's library prints must not land in the shared memory.
  const Fd null(open("/dev/null", O_RDWR | O_CLOEXEC));
  if (null.get() >= 0) {
    dup2(null.get(), STDIN_FILENO);
    dup2(null.get(), STDOUT_FILENO);
  }

  // `pkill -USR1 gpusleuth` means the agent, but reaches its helpers too.
  prctl(PR_SET_NAME, "gpusleuth-gpu");
  for (const int number : {SIGHUP, SIGUSR1, SIGUSR2}) {
    (void)signal(number, SIG_IGN);
  }
  Helper(backend, std::move(socket), std::move(*progress)).serve();
}

}  // namespace gpusleuth
