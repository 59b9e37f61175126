#include "model/jobs/fatal_signal.hpp"

#include <algorithm>
#include <array>
#include <csignal>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

using Kind = FatalSignal::Kind;

constexpr std::string_view kStopped =
    "The job was stopped from outside. If you did not stop it, look for a time limit or a preemption in the "
    "scheduler's log.";
constexpr std::string_view kCrashed =
    "Native code crashed. Run the job again with PYTHONFAULTHANDLER=1 or under a debugger to see where.";

constexpr auto kFatalSignals = std::to_array<FatalSignal>({
    {SIGHUP, "SIGHUP", "Hangup", Kind::request,
     "The job's terminal was closed. Start the job under tmux or a scheduler. nohup is not enough, because torchrun "
     "stops on this signal even under nohup."},
    {SIGINT, "SIGINT", "Interrupt", Kind::request, kStopped},
    {SIGQUIT, "SIGQUIT", "Quit", Kind::request, kStopped},
    {SIGILL, "SIGILL", "Illegal instruction", Kind::crash,
     "A library was built for a newer CPU than this node has. Run the job with PYTHONFAULTHANDLER=1 to see which "
     "library it is, and rebuild it on this node."},
    {SIGABRT, "SIGABRT", "Aborted", Kind::abort,
     "Native code aborted the process. Read what it printed just before, or run the job again with "
     "PYTHONFAULTHANDLER=1."},
    {SIGBUS, "SIGBUS", "Bus error", Kind::crash,
     "Check whether /dev/shm is full, or whether a file that the job had mapped was truncated."},
    {SIGFPE, "SIGFPE", "Floating point exception", Kind::crash, kCrashed},
    {SIGKILL, "SIGKILL", "Killed", Kind::kill,
     "Run gpusleuth doctor, or read dmesg, to see whether the host ran out of memory. If not, a scheduler or a person "
     "killed it."},
    {SIGUSR1, "SIGUSR1", "User defined signal 1", Kind::request, kStopped},
    {SIGSEGV, "SIGSEGV", "Segmentation fault", Kind::crash, kCrashed},
    {SIGUSR2, "SIGUSR2", "User defined signal 2", Kind::request, kStopped},
    {SIGPIPE, "SIGPIPE", "Broken pipe", Kind::request,
     "The program that was reading the job's output had ended. Send the output to a file."},
    {SIGALRM, "SIGALRM", "Alarm clock", Kind::request,
     "A timer that the job had set ran out. Look for a call of alarm()."},
    {SIGTERM, "SIGTERM", "Terminated", Kind::request, kStopped},
    {SIGXCPU, "SIGXCPU", "CPU time limit exceeded", Kind::request,
     "The job reached its limit of CPU time. Raise the limit with ulimit -t."},
    {SIGXFSZ, "SIGXFSZ", "File size limit exceeded", Kind::request,
     "The job reached its limit on the size of a file. Raise the limit with ulimit -f."},
});

}  // namespace

const FatalSignal* find_fatal_signal(int number) {
  const auto* found = std::ranges::find(kFatalSignals, number, &FatalSignal::number);
  if (found == kFatalSignals.end()) {
    return nullptr;
  }
  return found;
}

const FatalSignal* find_fatal_signal(std::string_view text) {
  const auto* found = std::ranges::find_if(kFatalSignals, [&](const FatalSignal& signal) {
    return text == signal.name || text == signal.description || parse_number<int>(text) == signal.number;
  });
  if (found == kFatalSignals.end()) {
    return nullptr;
  }
  return found;
}

const FatalSignal* signal_of_status(int status) {
  constexpr int kShellBase = 128;
  if (status < -kShellBase) {
    return nullptr;
  }
  if (status < 0) {
    return find_fatal_signal(-status);
  }
  return find_fatal_signal(status - kShellBase);
}

}  // namespace gpusleuth
