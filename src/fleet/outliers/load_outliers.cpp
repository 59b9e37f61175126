#include "fleet/outliers/load_outliers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/conclusion.hpp"
#include "base/text.hpp"
#include "fleet/jobs/job_part.hpp"
#include "fleet/outliers/outliers.hpp"
#include "model/findings/named_finding.hpp"

namespace gpusleuth::fleet {
namespace {

using Gpus = std::vector<const EntitySummary*>;

// With fewer, the odd node would be half of the others.
constexpr size_t kFewestNodes = 3;
// Sound GPUs differ by up to 15 degrees, with their place in the air flow.
constexpr double kHotter = 20;
constexpr double kSlower = 0.85;

// The medians of a group of comparable GPUs while they are busy, in degrees Celsius, MHz and watts.
struct PeerMedians {
  size_t gpus = 0;
  size_t nodes = 0;
  double temperature = kUnknown;
  double clock = kUnknown;
  double power = kUnknown;

  [[nodiscard]] bool has_enough_nodes() const { return nodes >= kFewestNodes; }
};

double median(const Gpus& gpus, Signal signal) {
  std::vector<double> values;
  for (const EntitySummary* gpu : gpus) {
    if (gpu->busy_means.has(signal)) {
      values.push_back(gpu->busy_means[signal]);
    }
  }
  if (values.empty()) {
    return kUnknown;
  }
  return analysis::median_of(std::move(values));
}

PeerMedians peer_medians_of(const Gpus& gpus) {
  // The GPUs of a node stand next to each other.
  size_t nodes = 0;
  const std::string* last_host = nullptr;
  for (const EntitySummary* gpu : gpus) {
    if (last_host == nullptr || *last_host != gpu->entity.host) {
      ++nodes;
    }
    last_host = &gpu->entity.host;
  }
  return {gpus.size(), nodes, median(gpus, Signal::gpu_temp), median(gpus, Signal::sm_clock),
          median(gpus, Signal::power)};
}

// Sorts GPUs by their power draw into levels that are 5% apart.
int level_of(const EntitySummary& gpu) {
  return static_cast<int>(std::log(std::clamp(gpu.busy_means[Signal::power], 1.0, 1e4)) / std::log(1.05));
}

std::string job_behind_load(const EntitySummary& gpu) {
  if (gpu.entity.traits.contains(kLoadIsOfEarlierJob) || gpu.entity.trait(traits::kTeam) == "shared") {
    return "";
  }
  return job_of(gpu.entity);
}

// Finds the GPUs that a GPU can be compared with: those of its job, or else those that draw about as much power.
class PeerGroups {
 public:
  explicit PeerGroups(const Gpus& gpus) {
    std::map<int, Gpus> near;
    std::map<std::string, Gpus> of_job;
    for (const EntitySummary* gpu : gpus) {
      // A GPU that draws about as much power or more should be neither cooler nor faster, so it is a fair peer.
      for (int level = level_of(*gpu) - 3; level <= level_of(*gpu) + 1; ++level) {
        near[level].push_back(gpu);
      }
      of_job[job_behind_load(*gpu)].push_back(gpu);
      most_power_ = std::max(most_power_, gpu->busy_means[Signal::power]);
    }
    of_job.erase("");
    std::ranges::for_each(near, [&](const auto& entry) { by_power_[entry.first] = peer_medians_of(entry.second); });
    std::ranges::for_each(of_job, [&](const auto& entry) { by_job_[entry.first] = peer_medians_of(entry.second); });
  }

  [[nodiscard]] PeerMedians in_job(const EntitySummary& gpu) const {
    const auto found = by_job_.find(job_behind_load(gpu));
    if (found == by_job_.end()) {
      return PeerMedians();
    }
    return found->second;
  }

  [[nodiscard]] PeerMedians for_temperature(const EntitySummary& gpu) const {
    const PeerMedians job = in_job(gpu);
    if (job.has_enough_nodes() && gpu.busy_means[Signal::power] <= 1.1 * job.power) {
      return job;
    }
    return by_power_.at(level_of(gpu));
  }

  // At the power limit the clock depends on the work, so only the same job can be compared.
  [[nodiscard]] PeerMedians for_clock(const EntitySummary& gpu) const {
    const Values& own = gpu.busy_means;
    if (const PeerMedians job = in_job(gpu); job.has_enough_nodes()) {
      if (own[Signal::power] <= 1.05 * job.power) {
        return job;
      }
      return PeerMedians();
    }
    const double limit = own.has(Signal::power_limit) ? own[Signal::power_limit] : most_power_;
    if (own[Signal::power] < 0.85 * limit) {
      return by_power_.at(level_of(gpu));
    }
    return PeerMedians();
  }

 private:
  std::map<int, PeerMedians> by_power_;
  std::map<std::string, PeerMedians> by_job_;
  double most_power_ = 0;
};

Evidence compare(const EntitySummary& gpu, const PeerMedians& usual, const std::string& source) {
  const auto describe_means = [](double temperature, double clock, double power) {
    std::vector<std::string> parts;
    for (const auto& [value, unit] : {std::pair(temperature, "C"), {clock, "MHz"}, {power, "W"}}) {
      if (is_known(value)) {
        parts.push_back(fmt::format("{:.0f} {}", value, unit));
      }
    }
    return join(parts, ", ");
  };
  const Values& own = gpu.busy_means;
  return {source, 0,
          fmt::format("while busy: {}; the median of {} similar GPUs on {} nodes: {}",
                      describe_means(own[Signal::gpu_temp], own[Signal::sm_clock], own[Signal::power]), usual.gpus,
                      usual.nodes, describe_means(usual.temperature, usual.clock, usual.power))};
}

// Lowers outliers to information where two or more whole nodes differ in the same way, and stay within the range of a
// healthy GPU. Such nodes were most likely built or configured that way.
class WholeNodeOutliers {
 public:
  explicit WholeNodeOutliers(const Gpus& gpus) {
    std::ranges::for_each(gpus, [&](const EntitySummary* gpu) { by_host_[gpu->entity.host].push_back(gpu); });
  }

  // `at` is the place of the GPU's finding.
  void note_heat(const EntitySummary& gpu, const PeerMedians& usual, size_t at) {
    constexpr double kTooHot = 85;
    const double own = gpu.busy_means[Signal::gpu_temp];
    const double node = median(by_host_.at(gpu.entity.host), Signal::gpu_temp);
    if (own < kTooHot && node >= usual.temperature + (kHotter / 2) && own < node + kHotter) {
      warm_.push_back(at);
    }
  }

  void note_clock(const EntitySummary& gpu, const PeerMedians& usual, size_t at) {
    constexpr double kDeepestCap = 0.6;
    const double own = gpu.busy_means[Signal::sm_clock];
    const double node = median(by_host_.at(gpu.entity.host), Signal::sm_clock);
    if (own >= kDeepestCap * usual.clock && node <= 0.9 * usual.clock && own > kSlower * node) {
      capped_.push_back(at);
    }
  }

  void lower_to_info(std::vector<Finding>& findings) const {
    lower_to_info(warm_, "another kind of cooling or a warm aisle", findings);
    lower_to_info(capped_, "a cap on power or clocks", findings);
  }

 private:
  static void lower_to_info(const std::vector<size_t>& places, std::string_view reason,
                            std::vector<Finding>& findings) {
    std::set<std::string> hosts;
    std::ranges::for_each(places, [&](size_t at) { hosts.insert(findings[at].host); });
    if (hosts.size() < 2) {
      return;
    }
    for (const size_t at : places) {
      findings[at].severity = Severity::info;
      findings[at].summary +=
          fmt::format("; {} whole nodes differ in this way, which suggests {}", hosts.size(), reason);
    }
  }

  std::map<std::string, Gpus> by_host_;
  std::vector<size_t> warm_;
  std::vector<size_t> capped_;
};

}  // namespace

void find_load_outliers(std::span<const EntitySummary* const> gpus, const std::string& source,
                        std::vector<Finding>& out) {
  constexpr double kWarm = 70;
  constexpr double kShortestBusySeconds = 55;
  Gpus busy;
  std::ranges::copy_if(gpus, std::back_inserter(busy), [](const EntitySummary* gpu) {
    return gpu->busy_seconds > 0 && gpu->busy_means.has(Signal::power);
  });
  const PeerGroups peers(busy);
  WholeNodeOutliers whole_nodes(busy);
  for (const EntitySummary* gpu : busy) {
    const Values& own = gpu->busy_means;
    const PeerMedians warmth = peers.for_temperature(*gpu);
    const PeerMedians speed = peers.for_clock(*gpu);
    if (warmth.has_enough_nodes() && own[Signal::gpu_temp] >= warmth.temperature + kHotter) {
      whole_nodes.note_heat(*gpu, warmth, out.size());
      const Severity severity = own[Signal::gpu_temp] >= kWarm ? Severity::warning : Severity::info;
      out.push_back(make_finding(FindingId::gpu_hot, severity, gpu->entity.host, analysis::subject_of(gpu->entity),
                                 fmt::format("it runs {:.0f} C hotter than similar GPUs under a similar load",
                                             own[Signal::gpu_temp] - warmth.temperature),
                                 compare(*gpu, warmth, source)));
    } else if (speed.has_enough_nodes() && own[Signal::sm_clock] <= kSlower * speed.clock) {
      whole_nodes.note_clock(*gpu, speed, out.size());
      // A clock changes from one second to the next, so a single reading raises no alarm.
      const Severity severity = gpu->busy_seconds >= kShortestBusySeconds ? Severity::warning : Severity::info;
      out.push_back(make_finding(FindingId::gpu_low_clock, severity, gpu->entity.host,
                                 analysis::subject_of(gpu->entity),
                                 fmt::format("its clock is {:.0f}% below that of similar GPUs under a similar load",
                                             100 * (1 - (own[Signal::sm_clock] / speed.clock))),
                                 compare(*gpu, speed, source)));
    }
  }
  whole_nodes.lower_to_info(out);
}

}  // namespace gpusleuth::fleet
