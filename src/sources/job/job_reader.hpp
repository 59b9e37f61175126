#pragma once

#include "model/frame.hpp"
#include "sources/job/job_cgroup.hpp"
#include "sources/job/job_storage.hpp"

namespace gpusleuth {

// A running job: its processes, its cgroup, its data and its GPUs. It is always on this machine, whatever --root says.
class JobReader {
 public:
  struct Settings {
    unsigned pid = 0;
    std::string host;
    std::string name;
    bool was_running = false;       // before we began
    std::vector<std::string> gpus;  // as the user names them; empty to find them
  };

  explicit JobReader(Settings settings);

  // The job's own point, with rates since the last call.
  Point read(double time);
  void glance() { tree_.glance(); }

  // Those of the frame that the job uses or has used, each with its MIG instances.
  const std::map<unsigned, std::set<unsigned>>& find_gpus(const Frame& frame);

  // Whether a GPU was found by its device file, which is less sure than by its processes.
  [[nodiscard]] bool has_guessed() const { return has_guessed_; }

 private:
  void find_framework();
  [[nodiscard]] bool is_named(const Gpu& gpu) const;
  [[nodiscard]] bool has_stranger(const Gpu& gpu) const;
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
};

}  // namespace gpusleuth
