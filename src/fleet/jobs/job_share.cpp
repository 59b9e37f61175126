#include "fleet/jobs/job_share.hpp"

#include "base/text.hpp"

namespace gpusleuth::fleet {
namespace {

bool drop_number(std::string_view& name) {
  const size_t dash = name.rfind('-');
  const bool is_there = dash != std::string_view::npos && parse_number<unsigned>(name.substr(dash + 1));
  if (is_there) {
    name = name.substr(0, dash);
  }
  return is_there;
}

// Only the names that training operators give. The replicas of a Deployment or a StatefulSet work each on their own,
// and one that has more to do is no straggler.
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

std::map<std::string, Share> shares_of(std::span<const Pace> paces) {
  std::map<std::string, Share> shares;
  for (const Pace& pace : paces) {
    const std::string team = pace.gpu->trait(traits::kTeam);
    if (pace.gpu->workload.empty() || team == "shared" || !(pace.has_worked || pace.hung_seconds > 0)) {
      continue;
    }
    const std::string job = job_of(*pace.gpu);
    Share& share = shares[team.empty() ? job : fmt::format("{} step {}", job, team)];
    share.job = job;
    share.host = pace.gpu->host;
    share.seconds = std::max(share.seconds, pace.seconds);
    share.samples = std::max(share.samples, pace.samples);
    share.gpus.push_back(
        {pace.gpu->name, pace.utilization, pace.sm_active, pace.sm_clock, pace.is_slowed, pace.hung_seconds});
  }
  return shares;
}

}  // namespace gpusleuth::fleet
