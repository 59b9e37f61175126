#include "launch/step_counting_thread.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

namespace gpusleuth {

StepCountingThread::StepCountingThread(const Pattern& pattern, std::span<const RelayedStream> channels,
                                       std::vector<OutputFile> files, std::atomic<double>& steps)
    : counter_(pattern), steps_(steps) {
  for (const RelayedStream& channel : channels) {
    rings_.push_back({channel.copy});
  }
  for (OutputFile& file : files) {
    files_.push_back({std::move(file)});
  }
  try {
    thread_ = std::thread([this] { run(); });
  } catch (const std::system_error& /*error*/) {  // NOLINT(bugprone-empty-catch): notify() and finish() count instead
  }
}

void StepCountingThread::notify(size_t bytes) {
  std::unique_lock lock(mutex_);
  if (is_finished_) {
    return;
  }
  if (!thread_.joinable()) {
    count_new_output();
    return;
  }
  if (uncounted_bytes_ == 0) {
    changed_.notify_one();
  }
  uncounted_bytes_ += bytes;
  changed_.wait(lock, [&] { return uncounted_bytes_ <= OutputRing::kCapacity / 2; });
}

void StepCountingThread::finish() {
  if (const std::lock_guard lock(mutex_); std::exchange(is_finished_, true)) {
    return;
  }
  changed_.notify_one();
  if (thread_.joinable()) {
    thread_.join();
  }
  count_new_output();
  for (auto& ring : rings_) {
    count("\n", false, ring.unfinished_line);
  }
  for (auto& file : files_) {
    count("\n", false, file.unfinished_line);
  }
}

void StepCountingThread::run() {
  // Nothing tells us when a file grows, so we check it this often.
  constexpr Duration kFilePeriod = 50ms;
  // Resting after each round keeps the relay from waking us for every line.
  constexpr Duration kRest = 2ms;
  const Duration longest_wait = files_.empty() ? 1h : kFilePeriod;
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, longest_wait, [&] { return uncounted_bytes_ > 0 || is_finished_; });
    if (is_finished_) {
      return;
    }
    const size_t bytes = uncounted_bytes_;
    lock.unlock();
    count_new_output();
    lock.lock();
    uncounted_bytes_ -= bytes;
    lock.unlock();
    changed_.notify_one();
    std::this_thread::sleep_for(kRest);
  }
}

void StepCountingThread::count_new_output() {
  for (auto& ring : rings_) {
    const bool follows_gap = ring.source.fetch(buffer_);
    count(buffer_, follows_gap, ring.unfinished_line);
  }
  for (auto& file : files_) {
    file.source.read_added(OutputRing::kCapacity, [&](std::string_view bytes, bool follows_gap) {
      count(bytes, follows_gap, file.unfinished_line);
    });
  }
}

void StepCountingThread::count(std::string_view bytes, bool follows_gap, std::string& unfinished_line) {
  if (follows_gap) {
    // The gap has cut two lines, and a part of a line could show a wrong number.
    unfinished_line.clear();
    bytes.remove_prefix(std::min(bytes.find_first_of("\r\n"), bytes.size()));
    counter_.note_gap();
  }
  counter_.feed(bytes, unfinished_line);
  steps_ = counter_.steps();
}

}  // namespace gpusleuth
