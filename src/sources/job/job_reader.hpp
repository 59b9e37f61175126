#pragma once

#include "model/readings/frame.hpp"
#include "sources/job/job_cgroup.hpp"
#include "sources/job/job_storage.hpp"

namespace gpusleuth {

// Whose a process is.
enum class Owner : uint8_t { job, other, unknown };

// Reads a running job: its processes, its cgroup, where its data lies and which GPUs it uses. The job is always on this
// machine, whatever --root says. For one thread.
class JobReader {
 public:
  struct Settings {
    unsigned pid = 0;  // of the job's first process
    std::string host;
    std::string name;
    bool was_running = false;       // before we began
    std::vector<std::string> gpus;  // as the user names them; empty to find them
    unsigned reaper = 0;            // the process that adopts the job's orphans, if one does
    std::vector<unsigned> helpers;  // its children that are not the job's
  };

  explicit JobReader(Settings settings);

  // Returns the job's own point, with rates since the last call. `time` is in seconds.
  Point read(double time);

  // Samples which of the job's threads wait for I/O. Call it at random moments between two reads.
  void sample_threads();
  void find_new_processes() { tree_.find_members(); }

  // The job's process ids, the most active first.
  [[nodiscard]] std::vector<unsigned> processes() const { return tree_.by_activity(); }

  // Whether it has opened a GPU's device file, as every program does that only asks whether there is a GPU.
  [[nodiscard]] bool has_opened_a_gpu() const { return !open_devices_.empty(); }

  // Says whose a process is, by its id as the driver gives it. The process may have ended a few seconds ago.
  [[nodiscard]] Owner owner_of(unsigned pid) const;

  // Finds the job's GPUs in the frame. Returns the index of each that it uses or has used, with its MIG instances.
  const std::map<unsigned, std::set<unsigned>>& find_gpus(const Frame& frame);

  // What find_gpus() returned last.
  [[nodiscard]] const std::map<unsigned, std::set<unsigned>>& gpus() const { return gpus_; }

  // For each of the job's processes, the indexes of the GPUs that it works on. Absent unless the driver has named one.
  [[nodiscard]] std::optional<std::map<unsigned, std::set<std::string>>> holdings(const Frame& frame) const;

  // Of the job's GPUs, the largest share of the time that other jobs' processes use. Unknown unless the driver tells.
  [[nodiscard]] double use_by_others(const Frame& frame) const;

  // Adds a GPU that other evidence shows to be the job's, unless the user has named the GPUs.
  void add_gpu(const Gpu& gpu, std::optional<unsigned> instance);

  // Whether the job had the GPU's device open, or a process on it that we never met can have been its child.
  [[nodiscard]] bool may_have_used(const Gpu& gpu, std::optional<unsigned> pid) const;

  // Whether a GPU was found by its device file, which is less sure than by its processes.
  [[nodiscard]] bool has_guessed() const { return has_guessed_; }

 private:
  void find_framework();
  [[nodiscard]] bool is_named(const Gpu& gpu) const;
  [[nodiscard]] bool has_unidentified_process(const Gpu& gpu) const;
  [[nodiscard]] bool has_opened(const Gpu& gpu) const;
  void find_open_devices();

  Settings settings_;
  Folder root_;
  ProcessTree tree_;
  JobStorage storage_;
  JobCgroup cgroup_;
  EntityPointer entity_;
  std::string framework_;
  bool is_client_ = false;  // of a daemon that runs the real job
  size_t reads_ = 0;
  double last_time_ = kUnknown;

  std::map<unsigned, std::set<unsigned>> gpus_;
  std::set<std::string> open_devices_;
  std::map<unsigned, std::pair<std::set<unsigned>, double>> at_start_;  // by GPU: its processes, and its memory
  bool has_guessed_ = false;
  bool was_seen_on_gpu_ = false;  // one of its processes was
};

}  // namespace gpusleuth
