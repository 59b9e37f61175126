#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "launch/job_output.hpp"
#include "launch/step_counter.hpp"

namespace gpusleuth {

// Counts a job's steps on a thread of its own, so that the job need not wait for the user's regular expression. Only if
// the thread falls so far behind that a ring would lose output does notify() wait for it, so every relayed line counts.
// Of a file that grows faster than the thread can read, only the newest output counts.
// Call the methods from one thread.
class StepCountingThread {
 public:
  // Reads the channels' rings and the files, and stores the count in `steps`. `pattern` and `steps` must outlive this.
  StepCountingThread(const Pattern& pattern, std::span<const RelayedStream> channels, std::vector<OutputFile> files,
                     std::atomic<double>& steps);
  StepCountingThread(const StepCountingThread&) = delete;
  StepCountingThread& operator=(const StepCountingThread&) = delete;
  ~StepCountingThread() { finish(); }

  // Says that so many bytes were added to a ring. If the system gave us no thread, this call does the counting.
  void notify(size_t bytes);
  // Whether notify() must be called regularly, because there are files to read and no thread to do it.
  [[nodiscard]] bool needs_polling() const { return !thread_.joinable() && !files_.empty(); }
  // Counts what is left, unfinished lines included, and ends the thread. Later output is not counted.
  void finish();

 private:
  template <class Source>
  struct Input {
    Source source;
    std::string unfinished_line;
  };

  void run();
  void count_new_output();
  void count(std::string_view bytes, bool follows_gap, std::string& unfinished_line);

  // While the thread runs, only it uses these.
  StepCounter counter_;
  std::vector<Input<OutputRing>> rings_;
  std::vector<Input<OutputFile>> files_;
  std::string buffer_;
  std::atomic<double>& steps_;

  std::mutex mutex_;  // guards the two members below the condition
  std::condition_variable changed_;
  size_t uncounted_bytes_ = 0;  // in all rings together
  bool is_finished_ = false;
  std::thread thread_;
};

}  // namespace gpusleuth
