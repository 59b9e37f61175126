#pragma once

#include <map>
#include <span>

#include "analysis/hangs/job_sample.hpp"
#include "base/files.hpp"
#include "launch/process_access.hpp"
#include "stacks/python_process.hpp"

namespace gpusleuth {

// Reads the state, CPU use and Python stacks of a job's processes, for the hang detector and the profiler. It never
// pauses a process. Use it from one thread.
class ProcessSampler {
 public:
  // `access` must outlive this.
  explicit ProcessSampler(const ProcessAccess& access) : access_(access) {}

  // Returns a sample of each process that still runs. Its rates cover the time since the last call. `time` is in Unix
  // seconds. Processes that are not in `pids` are forgotten.
  std::vector<analysis::ProcessSample> read(std::span<const unsigned> pids, double time);

  // Adds one more stack of each of these processes to the next sample.
  void add_stacks(std::span<const unsigned> pids);

  // These three need a process that the last read() listed. They return nothing if it cannot be read.
  std::optional<MainThreadSample> read_main_thread(unsigned pid);
  std::string read_environment(unsigned pid);
  std::string read_source_line(unsigned pid, const CodeLocation& frame);

  // Whole sentences on why a Python's stacks could not be read; empty if all could.
  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  struct Totals {
    double time = 0;
    double cpu_seconds = 0;
    double main_seconds = 0;
    double io_bytes = 0;
  };

  struct Process {
    double started = 0;
    std::string name;
    size_t reads = 0;  // since it got that name
    std::optional<Totals> totals;
    analysis::RankVariables variables;
    std::optional<PythonProcess> python;
    bool is_unreadable_python = false;
    std::vector<analysis::Stack> stacks;  // since the last sample
    std::string last_file;                // of the innermost frame in the last sample
  };

  void identify(unsigned pid, const Folder& folder, Process& process);
  static std::optional<MainThreadSample> read_main_thread(Process& process);
  static void add_stack(Process& process);
  [[nodiscard]] bool waits_on_standard_stream(unsigned pid) const;
  std::shared_ptr<const std::string> source_of(const Folder& folder, const std::string& file);

  const ProcessAccess& access_;
  std::map<unsigned, Process> processes_;
  std::map<std::string, std::shared_ptr<const std::string>> sources_;  // null for a file that cannot be read
  bool has_met_dead_mount_ = false;
  std::string problem_;
};

}  // namespace gpusleuth
