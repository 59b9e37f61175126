#include "model/jobs/job_name.hpp"

#include "base/text.hpp"

namespace gpusleuth {

bool is_workload_named(std::string_view workload, std::string_view name) {
  if (!workload.empty() && workload == name) {
    return true;
  }
  const std::string slurm_job = fmt::format("job {}", name);
  const std::string pod = fmt::format("/{}", name);
  while (!workload.empty()) {
    const auto [one, rest] = cut(workload, " + ");
    if (one == name || one == slurm_job || one.ends_with(pod)) {
      return true;
    }
    workload = rest;
  }
  return false;
}

}  // namespace gpusleuth
