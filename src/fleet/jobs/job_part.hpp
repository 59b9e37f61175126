#pragma once

#include <map>
#include <span>

#include "model/reports/analysis.hpp"

namespace gpusleuth::fleet {

// The name under which a GPU's job is known on all its nodes; empty for none.
std::string job_of(const Entity& gpu);

// One node's part in one job during one period. Flink stores it, so serialize() must keep its order.
struct JobPart {
  struct Gpu {
    std::string name;
    double utilization = kUnknown;  // percent; unknown for a GPU that is down
    double sm_active = kUnknown;    // from 0 to 1
    double sm_clock = kUnknown;     // MHz
    bool is_slowed = false;         // by throttling
    double hung_seconds = 0;        // how long it has been busy without doing work

    template <class Archive>
    void serialize(Archive& archive) {
      archive(name, utilization, sm_active, sm_clock, is_slowed, hung_seconds);
    }
  };

  std::string job;
  std::string host;
  double seconds = 0;  // the time that the samples cover
  double samples = 0;  // of the GPU that has the most
  std::vector<Gpu> gpus;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(job, host, seconds, samples, gpus);
  }
};

// Groups the GPUs of one node by job step, the set of ranks that work in lockstep: a whole job, or one step of a Slurm
// job. GPUs that are free, have done no work, or serve several jobs are left out.
std::map<std::string, JobPart> job_parts_of(std::span<const Pace> paces);

}  // namespace gpusleuth::fleet
