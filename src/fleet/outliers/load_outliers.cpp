#include "fleet/outliers/load_outliers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/conclusion.hpp"
#include "base/text.hpp"
#include "fleet/jobs/job_share.hpp"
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

struct Usual {
  size_t gpus = 0;
  size_t nodes = 0;
  double temperature = kUnknown;
  double clock = kUnknown;
  double power = kUnknown;

  [[nodiscard]] bool tells() const { return nodes >= kFewestNodes; }
};

double median(const Gpus& gpus, Signal signal) {
  std::vector<double> values;
  for (const EntitySummary* gpu : gpus) {
    values.insert(values.end(), gpu->busy_means.has(signal) ? 1 : 0, gpu->busy_means[signal]);
  }
  if (values.empty()) {
    return kUnknown;
  }
  return analysis::median_of(std::move(values));
}

Usual usual_of(const Gpus& gpus) {
  std::set<std::string_view> hosts;
  std::ranges::for_each(gpus, [&](const EntitySummary* gpu) { hosts.insert(gpu->entity.host); });
  return {gpus.size(), hosts.size(), median(gpus, Signal::gpu_temp), median(gpus, Signal::sm_clock),
          median(gpus, Signal::power)};
}

// Steps of 5%.
int level_of(const EntitySummary& gpu) {
  return static_cast<int>(std::log(std::clamp(gpu.busy_means[Signal::power], 1.0, 1e4)) / std::log(1.05));
}

std::string job_behind_load(const EntitySummary& gpu) {
  if (gpu.entity.traits.contains(kLoadIsOfEarlierJob) || gpu.entity.trait(traits::kTeam) == "shared") {
    return "";
  }
  return job_of(gpu.entity);
}

class Likeness {
 public:
  explicit Likeness(const Gpus& gpus) {
    std::map<int, Gpus> near;
    std::map<std::string, Gpus> of_job;
    for (const EntitySummary* gpu : gpus) {
      // Those that draw about as much or more are no cooler, and no faster.
      for (int level = level_of(*gpu) - 3; level <= level_of(*gpu) + 1; ++level) {
        near[level].push_back(gpu);
      }
      of_job[job_behind_load(*gpu)].push_back(gpu);
      most_power_ = std::max(most_power_, gpu->busy_means[Signal::power]);
    }
    of_job.erase("");
    std::ranges::for_each(near, [&](const auto& entry) { by_power_[entry.first] = usual_of(entry.second); });
    std::ranges::for_each(of_job, [&](const auto& entry) { by_job_[entry.first] = usual_of(entry.second); });
  }

  [[nodiscard]] Usual in_job(const EntitySummary& gpu) const {
    const auto found = by_job_.find(job_behind_load(gpu));
    if (found == by_job_.end()) {
      return Usual();
    }
    return found->second;
  }

  [[nodiscard]] Usual for_temperature(const EntitySummary& gpu) const {
    const Usual job = in_job(gpu);
    if (job.tells() && gpu.busy_means[Signal::power] <= 1.1 * job.power) {
      return job;
    }
    return by_power_.at(level_of(gpu));
  }

  // At the power limit the clock depends on the work, so only the same job can be compared.
  [[nodiscard]] Usual for_clock(const EntitySummary& gpu) const {
    const Values& own = gpu.busy_means;
    if (const Usual job = in_job(gpu); job.tells()) {
      if (own[Signal::power] <= 1.05 * job.power) {
        return job;
      }
      return Usual();
    }
    const double limit = own.has(Signal::power_limit) ? own[Signal::power_limit] : most_power_;
    if (own[Signal::power] < 0.85 * limit) {
      return by_power_.at(level_of(gpu));
    }
    return Usual();
  }

 private:
  std::map<int, Usual> by_power_;
  std::map<std::string, Usual> by_job_;
  double most_power_ = 0;
};

Evidence compare(const EntitySummary& gpu, const Usual& usual, const std::string& source) {
  const auto in_words = [](double temperature, double clock, double power) {
    std::vector<std::string> parts;
    for (const auto& [value, unit] : {std::pair(temperature, "C"), {clock, "MHz"}, {power, "W"}}) {
      parts.insert(parts.end(), is_known(value) ? 1 : 0, fmt::format("{:.0f} {}", value, unit));
    }
    return join(parts, ", ");
  };
  const Values& own = gpu.busy_means;
  return {source, 0,
          fmt::format("while busy: {}; the median of {} like GPUs on {} nodes: {}",
                      in_words(own[Signal::gpu_temp], own[Signal::sm_clock], own[Signal::power]), usual.gpus,
                      usual.nodes, in_words(usual.temperature, usual.clock, usual.power))};
}

// Whole nodes that differ in the same way, and stay within what a sound GPU does, were most likely built or set so.
class OtherKind {
 public:
  explicit OtherKind(const Gpus& gpus) {
    std::ranges::for_each(gpus, [&](const EntitySummary* gpu) { by_host_[gpu->entity.host].push_back(gpu); });
  }

  // `at` is the place of the GPU's finding.
  void note_heat(const EntitySummary& gpu, const Usual& usual, size_t at) {
    constexpr double kTooHot = 85;
    const double own = gpu.busy_means[Signal::gpu_temp];
    const double node = median(by_host_.at(gpu.entity.host), Signal::gpu_temp);
    if (own < kTooHot && node >= usual.temperature + (kHotter / 2) && own < node + kHotter) {
      warm_.push_back(at);
    }
  }

  void note_clock(const EntitySummary& gpu, const Usual& usual, size_t at) {
    constexpr double kDeepestCap = 0.6;
    const double own = gpu.busy_means[Signal::sm_clock];
    const double node = median(by_host_.at(gpu.entity.host), Signal::sm_clock);
    if (own >= kDeepestCap * usual.clock && node <= 0.9 * usual.clock && own > kSlower * node) {
      capped_.push_back(at);
    }
  }

  void excuse(std::vector<Finding>& findings) const {
    excuse(warm_, "another kind of cooling or a warm aisle", findings);
    excuse(capped_, "a cap on power or clocks", findings);
  }

 private:
  static void excuse(const std::vector<size_t>& places, std::string_view reason, std::vector<Finding>& findings) {
    std::set<std::string> hosts;
    std::ranges::for_each(places, [&](size_t at) { hosts.insert(findings[at].host); });
    if (hosts.size() < 2) {
      return;
    }
    for (const size_t at : places) {
      findings[at].severity = Severity::info;
      findings[at].summary += fmt::format("; {} whole nodes differ so, as with {}", hosts.size(), reason);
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
  constexpr double kShortestLook = 55;
  Gpus busy;
  std::ranges::copy_if(gpus, std::back_inserter(busy), [](const EntitySummary* gpu) {
    return gpu->busy_seconds > 0 && gpu->busy_means.has(Signal::power);
  });
  const Likeness likeness(busy);
  OtherKind other_kind(busy);
  for (const EntitySummary* gpu : busy) {
    const Values& own = gpu->busy_means;
    const Usual warmth = likeness.for_temperature(*gpu);
    const Usual speed = likeness.for_clock(*gpu);
    if (warmth.tells() && own[Signal::gpu_temp] >= warmth.temperature + kHotter) {
      other_kind.note_heat(*gpu, warmth, out.size());
      out.push_back(make_finding(FindingId::gpu_hot,
                                 own[Signal::gpu_temp] >= kWarm ? Severity::warning : Severity::info, gpu->entity.host,
                                 analysis::subject_of(gpu->entity),
                                 fmt::format("it runs {:.0f} C hotter than like GPUs at like load",
                                             own[Signal::gpu_temp] - warmth.temperature),
                                 compare(*gpu, warmth, source)));
    } else if (speed.tells() && own[Signal::sm_clock] <= kSlower * speed.clock) {
      other_kind.note_clock(*gpu, speed, out.size());
      // A clock swings within a second, so one look at it raises no alarm.
      out.push_back(make_finding(FindingId::gpu_low_clock,
                                 gpu->busy_seconds >= kShortestLook ? Severity::warning : Severity::info,
                                 gpu->entity.host, analysis::subject_of(gpu->entity),
                                 fmt::format("its clock is {:.0f}% below that of like GPUs at like load",
                                             100 * (1 - (own[Signal::sm_clock] / speed.clock))),
                                 compare(*gpu, speed, source)));
    }
  }
  other_kind.excuse(out);
}

}  // namespace gpusleuth::fleet
