#include "probes/test_process.hpp"

#include <poll.h>

#include <array>
#include <atomic>
#include <csignal>

#include "base/system/pipe.hpp"

namespace gpusleuth {
namespace {

// NCCL's log of two nodes is well under 1 MiB.
constexpr size_t kLargestOutput = size_t{16} << 20U;

std::atomic<int> caught = 0;

}  // namespace

void catch_interruptions() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    // A signal that is ignored, as under nohup, stays ignored.
    if (action.sa_handler != SIG_IGN) {
      action.sa_handler = [](int signal) { caught = signal; };
      action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
      sigaction(number, &action, nullptr);
    }
  }
}

int interruption() { return caught; }

Result<TestProcess> TestProcess::start(const Arguments& command, Duration grace) {
  auto input = make_pipe();
  auto output = make_pipe();
  if (!input) {
    return fail(input.error());
  }
  if (!output) {
    return fail(output.error());
  }
  return ChildProcess::start(command.front(), command,
                             {input->reader.get(), output->writer.get(), output->writer.get()})
      .map([&](ChildProcess child) {
        return TestProcess(std::move(child), std::move(input->writer), std::move(output->reader), grace);
      });
}

bool TestProcess::read(Duration timeout) {
  pollfd watched{reader_.get(), POLLIN};
  if (poll(&watched, 1, static_cast<int>(timeout / 1ms)) <= 0) {
    return false;
  }
  std::array<char, 65536> buffer{};
  const ssize_t size = ::read(reader_.get(), buffer.data(), buffer.size());
  if (size <= 0) {
    reader_ = Fd();
    return false;
  }
  output_.append(buffer.data(), std::min(static_cast<size_t>(size), kLargestOutput - output_.size()));
  last_output_ = Clock::now();
  return output_.size() < kLargestOutput;
}

bool TestProcess::has_ended() {
  const bool ended = child_.has_ended();
  Duration timeout = ended ? 0ms : 10ms;
  while (read(timeout)) {
    timeout = 0ms;
  }
  return ended;
}

void TestProcess::stop() {
  input_ = Fd();
  const auto await = [&](Duration timeout) {
    for (const TimePoint until = Clock::now() + timeout; !has_ended() && Clock::now() < until;) {
    }
  };
  await(grace_);
  child_.kill();
  // A process that is stuck in the driver never ends, even after SIGKILL.
  await(2s);
}

}  // namespace gpusleuth
