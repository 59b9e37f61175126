#pragma once

#include <map>
#include <span>

#include "model/reports/analysis.hpp"

namespace gpusleuth::fleet {

// The name under which a GPU's job is known on all its nodes; empty for none.
std::string job_of(const Entity& gpu);

// One node's part in one job, over one period.
struct Share {
  struct Gpu {
    std::string name;
    double utilization = kUnknown;  // unknown for one that is down
    double sm_active = kUnknown;
    double sm_clock = kUnknown;
    bool is_slowed = false;
    double hung_seconds = 0;

    template <class Archive>
    void serialize(Archive& archive) {
      archive(name, utilization, sm_active, sm_clock, is_slowed, hung_seconds);
    }
  };

  std::string job;
  std::string host;
  double seconds = 0;
  double samples = 0;
  std::vector<Gpu> gpus;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(job, host, seconds, samples, gpus);
  }
};

// By the team that works together: a job, or one step of a Slurm job.
std::map<std::string, Share> shares_of(std::span<const Pace> paces);

}  // namespace gpusleuth::fleet
