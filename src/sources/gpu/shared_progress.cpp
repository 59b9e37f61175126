#include "sources/gpu/shared_progress.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

namespace gpusleuth {
namespace {

static_assert(std::atomic<TimePoint>::is_always_lock_free, "a lock would not work across processes");

thread_local SharedProgress::Call* current_call = nullptr;

}  // namespace

Result<Fd> SharedProgress::create_file() {
  Fd file(memfd_create("gpusleuth-progress", MFD_CLOEXEC));
  if (!file || ftruncate(file.get(), sizeof(Calls)) != 0) {
    return fail_system("shared memory", errno);
  }
  return file;
}

Result<SharedProgress> SharedProgress::map(int file) {
  void* memory = mmap(nullptr, sizeof(Calls), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) {
    return fail_system("shared memory", errno);
  }
  return SharedProgress(static_cast<Calls*>(memory));
}

OpenRequest SharedProgress::open_request(unsigned target, TimePoint sent, Duration hang_timeout) const {
  const Call& progress = (*this)[target];
  Duration timeout = hang_timeout;
  if (progress.may_be_slow) {
    timeout = std::max(timeout, kSlowCallTimeout);
  }
  const TimePoint call_started = std::max(sent, progress.call_started.load());
  return {target, sent, call_started, call_started + timeout, call_started > sent};
}

void SharedProgress::Unmap::operator()(Calls* calls) const { munmap(calls, sizeof(Calls)); }

void report_progress_to(SharedProgress::Call* call) { current_call = call; }

void note_driver_call() {
  if (current_call != nullptr) {
    current_call->call_started = Clock::now();
  }
}

}  // namespace gpusleuth
