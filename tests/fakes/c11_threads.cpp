// C11's threads in terms of POSIX's. librdkafka uses the former, which glibc implements where ThreadSanitizer does not
// see it: the first thread started so crashes.

#include <pthread.h>
#include <threads.h>

#include <cerrno>
#include <cstdint>
#include <ctime>
#include <memory>

namespace {

// In glibc each pair of types has one layout.
pthread_mutex_t* posix(mtx_t* mutex) { return reinterpret_cast<pthread_mutex_t*>(mutex); }
pthread_cond_t* posix(cnd_t* condition) { return reinterpret_cast<pthread_cond_t*>(condition); }

int outcome(int code) {
  if (code == ETIMEDOUT) {
    return thrd_timedout;
  }
  return code == 0 ? thrd_success : thrd_error;
}

struct Task {
  thrd_start_t function;
  void* argument;
};

void* run_task(void* owned) {
  const std::unique_ptr<Task> task(static_cast<Task*>(owned));
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a POSIX thread has no other way to return a number
  return reinterpret_cast<void*>(static_cast<intptr_t>(task->function(task->argument)));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones
int thrd_create(thrd_t* thread, thrd_start_t function, void* argument) {
  auto* const task = new Task{function, argument};
  const int code = pthread_create(thread, nullptr, run_task, task);
  if (code != 0) {
    delete task;
  }
  return outcome(code);
}

int thrd_join(thrd_t thread, int* result) {
  void* returned = nullptr;
  const int code = pthread_join(thread, &returned);
  if (result != nullptr) {
    *result = static_cast<int>(reinterpret_cast<intptr_t>(returned));
  }
  return outcome(code);
}

void call_once(once_flag* flag, void (*function)()) { pthread_once(&flag->__data, function); }

int mtx_init(mtx_t* mutex, int type) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, (type & mtx_recursive) != 0 ? PTHREAD_MUTEX_RECURSIVE : PTHREAD_MUTEX_NORMAL);
  return outcome(pthread_mutex_init(posix(mutex), &attributes));
}

int mtx_lock(mtx_t* mutex) { return outcome(pthread_mutex_lock(posix(mutex))); }
int mtx_unlock(mtx_t* mutex) { return outcome(pthread_mutex_unlock(posix(mutex))); }
void mtx_destroy(mtx_t* mutex) { pthread_mutex_destroy(posix(mutex)); }

int cnd_init(cnd_t* condition) { return outcome(pthread_cond_init(posix(condition), nullptr)); }
int cnd_signal(cnd_t* condition) { return outcome(pthread_cond_signal(posix(condition))); }
int cnd_broadcast(cnd_t* condition) { return outcome(pthread_cond_broadcast(posix(condition))); }
int cnd_wait(cnd_t* condition, mtx_t* mutex) { return outcome(pthread_cond_wait(posix(condition), posix(mutex))); }
void cnd_destroy(cnd_t* condition) { pthread_cond_destroy(posix(condition)); }

int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* until) {
  return outcome(pthread_cond_timedwait(posix(condition), posix(mutex), until));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
