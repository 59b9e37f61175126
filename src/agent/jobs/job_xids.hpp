#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "model/readings/frame.hpp"
#include "sources/host/kernel_log_reader.hpp"
#include "sources/job/job_reader.hpp"

namespace gpusleuth {

// Finds a job's Xids: those that occur on its GPUs while it runs, except for the faults of other programs that share
// those GPUs. An Xid is held back until its GPU is known to be the job's. Use it from one thread.
class JobXids {
 public:
  // `log` has been read up to the job's start. Both arguments must outlive this.
  JobXids(KernelLogReader& log, JobReader& job) : log_(log), job_(job) {}

  // Call it often, since an Xid is easiest to attribute while the process that it names still runs.
  void read_kernel_log();

  // Adds the Xids that NVML reported in the frame, unless the kernel log has them too.
  void add_from_nvml(const Frame& frame);

  // Adds to the job's GPUs those on which its processes have had an Xid. After a failure, that includes a GPU on which
  // the job probably faulted before we saw it there.
  void claim_gpus(const Frame& frame, bool job_has_failed);

  // Removes the Xids of one of the job's GPUs, and gives their codes: each once, in the order in which they came.
  std::vector<unsigned> remove_codes(const Gpu& gpu, const std::set<unsigned>& instances);

  [[nodiscard]] bool empty() const { return waiting_.empty(); }

 private:
  struct Xid {
    PciAddress slot;
    unsigned code = 0;
    std::optional<unsigned> instance;
    std::optional<unsigned> pid;
    Owner owner = Owner::unknown;
    TimePoint seen;
  };

  void add(const Event& event);

  KernelLogReader& log_;
  JobReader& job_;
  std::vector<Xid> waiting_;
  std::map<std::pair<PciAddress, unsigned>, TimePoint> logged_;  // when the kernel log last had a code on a GPU
};

}  // namespace gpusleuth
