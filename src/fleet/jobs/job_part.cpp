#include "fleet/jobs/job_part.hpp"

#include "base/text.hpp"

namespace gpusleuth::fleet {
namespace {

// Removes an ending such as "-3" from the name. Returns whether there was one.
bool drop_number(std::string_view& name) {
  const size_t dash = name.rfind('-');
  const bool is_there = dash != std::string_view::npos && parse_number<unsigned>(name.substr(dash + 1));
  if (is_there) {
    name = name.substr(0, dash);
  }
  return is_there;
}

// Returns the name of a pod's job. Only the names that training operators give are shortened: the replicas of a
// Deployment or a StatefulSet work independently, so one that has more to do is not a straggler.
std::string_view without_rank(std::string_view pod) {
  constexpr size_t kRandomEnding = 6;
  if (std::string_view name = pod; drop_number(name)) {
    const size_t dash = name.rfind('-');
    if (dash != std::string_view::npos && is_one_of(name.substr(dash + 1), "master worker chief")) {
      return name.substr(0, dash);
    }
  }
  // A JobSet's pod: NAME-GROUP-0-3-x7k2p.
  if (pod.size() > kRandomEnding && pod.rfind('-') == pod.size() - kRandomEnding) {
    if (std::string_view name = pod.substr(0, pod.size() - kRandomEnding); drop_number(name)) {
      const std::string_view replica = name;
      if (drop_number(name)) {
        return replica;
      }
      return pod;
    }
  }
  return pod;
}

}  // namespace

std::string job_of(const Entity& gpu) {
  if (std::string named = gpu.trait(traits::kFleetJob); !named.empty()) {
    return named;
  }
  const bool is_one_pod = contains(gpu.workload, "/") && !contains(gpu.workload, " ");
  if (is_one_pod) {
    return std::string(without_rank(gpu.workload));
  }
  return gpu.workload;
}

std::map<std::string, JobPart> job_parts_of(std::span<const Pace> paces) {
  std::map<std::string, JobPart> parts;
  for (const Pace& pace : paces) {
    const std::string step = pace.gpu->trait(traits::kTeam);
    if (pace.gpu->workload.empty() || step == "shared" || !(pace.has_worked || pace.hung_seconds > 0)) {
      continue;
    }
    const std::string job = job_of(*pace.gpu);
    std::string job_step = job;
    if (!step.empty()) {
      job_step += " step " + step;
    }
    JobPart& part = parts[job_step];
    part.job = job;
    part.host = pace.gpu->host;
    part.seconds = std::max(part.seconds, pace.seconds);
    part.samples = std::max(part.samples, pace.samples);
    part.gpus.push_back(
        {pace.gpu->name, pace.utilization, pace.sm_active, pace.sm_clock, pace.is_slowed, pace.hung_seconds});
  }
  return parts;
}

}  // namespace gpusleuth::fleet
