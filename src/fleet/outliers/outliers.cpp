#include "fleet/outliers/outliers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/conclusion.hpp"
#include "base/text.hpp"
#include "doctor/diagnose.hpp"
#include "fleet/outliers/load_outliers.hpp"
#include "model/findings/named_finding.hpp"
#include "model/hardware/gpu_models.hpp"
#include "model/readings/gpu_readings.hpp"

namespace gpusleuth::fleet {
namespace {

using Gpus = std::vector<const EntitySummary*>;

// Finds the usual value: one that at least two thirds of three or more voters have.
template <class T>
class Vote {
 public:
  void add(const T& value) {
    ++counts_[value];
    ++all_;
  }

  [[nodiscard]] std::optional<std::pair<T, size_t>> usual() const {
    const auto most = std::ranges::max_element(counts_, {}, [](const auto& entry) { return entry.second; });
    if (all_ >= 3 && 3 * most->second >= 2 * all_) {
      return *most;
    }
    return std::nullopt;
  }

  [[nodiscard]] size_t all() const { return all_; }

 private:
  std::map<T, size_t> counts_;
  size_t all_ = 0;
};

// The GPUs of one model, and where the findings about them go.
struct ModelGroup {
  std::map<std::string, Gpus> by_host;
  const std::string& source;
  std::vector<Finding>& out;
};

// Reports a node with exactly one GPU fewer than usual. A node with four beside nodes with eight is of another kind.
void find_missing(const ModelGroup& group) {
  Vote<size_t> vote;
  std::ranges::for_each(group.by_host, [&](const auto& entry) { vote.add(entry.second.size()); });
  const auto usual = vote.usual();
  for (const auto& [host, gpus] : group.by_host) {
    if (usual && usual->first >= 4 && gpus.size() + 1 == usual->first) {
      group.out.push_back(
          make_finding(FindingId::gpu_missing, Severity::warning, host, {},
                       fmt::format("it shows {} GPUs, where similar nodes show {}", gpus.size(), usual->first),
                       {group.source, 0,
                        fmt::format("{} of {} nodes with {} have {}", usual->second, vote.all(),
                                    gpus.front()->entity.model, usual->first)}));
      group.out.back().advise(Remedy::inspect,
                              "Run gpusleuth doctor on the node, unless a GPU was taken out on purpose.");
    }
  }
}

// Compares link widths slot by slot, since a board may give some GPUs fewer lanes. Only busy GPUs count, since some
// narrow their link while idle.
void find_narrow_links(const ModelGroup& group) {
  const auto slot_of = [&](const EntitySummary& gpu) {
    return std::pair(group.by_host.at(gpu.entity.host).size(), gpu.entity.name);
  };
  std::map<std::pair<size_t, std::string>, Vote<double>> votes;
  Gpus known;
  for (const auto& [host, gpus] : group.by_host) {
    for (const EntitySummary* gpu : gpus) {
      if (gpu->busy_means[Signal::pcie_width] >= 1 && !describe_model(gpu->entity.model).c2c) {
        votes[slot_of(*gpu)].add(std::round(gpu->busy_means[Signal::pcie_width]));
        known.push_back(gpu);
      }
    }
  }
  for (const EntitySummary* gpu : known) {
    const Vote<double>& vote = votes[slot_of(*gpu)];
    const double width = gpu->busy_means[Signal::pcie_width];
    if (const auto usual = vote.usual(); usual && width <= 0.6 * usual->first) {
      group.out.push_back(make_finding(
          FindingId::pcie_width_degraded, Severity::warning, gpu->entity.host, analysis::subject_of(gpu->entity),
          fmt::format("its link has {:.0f} lanes, where similar nodes have {:.0f}", width, usual->first),
          {group.source, 0,
           fmt::format("GPU {} has x{:.0f} on {} of {} similar nodes", gpu->entity.name, usual->first, usual->second,
                       vote.all())}));
    }
  }
}

// Reports the nodes on which a setting differs from the usual one. `read` returns it, or nothing if it is not known.
void find_drift(const ModelGroup& group, std::string_view what,
                const std::function<std::string(const EntitySummary&)>& read) {
  std::map<std::string, std::string> settings;
  Vote<std::string> vote;
  for (const auto& [host, gpus] : group.by_host) {
    std::set<std::string> own;
    std::ranges::for_each(gpus, [&](const EntitySummary* gpu) { own.insert(read(*gpu)); });
    own.erase("");
    if (!own.empty()) {
      vote.add(settings[host] = join(own, " and "));
    }
  }
  const auto usual = vote.usual();
  for (const auto& [host, own] : settings) {
    if (usual && own != usual->first) {
      group.out.push_back(
          make_finding(FindingId::fleet_drift, Severity::info, host, {},
                       fmt::format("its {} is {}, where similar nodes have {}", what, own, usual->first),
                       {group.source, 0,
                        fmt::format("{} of {} nodes with {} have {}", usual->second, vote.all(),
                                    group.by_host.at(host).front()->entity.model, usual->first)},
                       what));
    }
  }
}

}  // namespace

std::vector<Finding> find_outliers(std::span<const NodeState* const> nodes, const std::string& source) {
  std::map<std::string, Gpus> by_model;
  std::set<std::string_view> split_hosts;
  for (const NodeState* node : nodes) {
    for (const EntitySummary& gpu : node->gpus) {
      if (gpu.entity.model.starts_with("MIG ")) {
        split_hosts.insert(node->name);
      } else if (!gpu.entity.model.empty()) {
        by_model[gpu.entity.model].push_back(&gpu);
      }
    }
  }
  std::vector<Finding> found;
  for (const auto& [model, gpus] : by_model) {
    ModelGroup group{{}, source, found};
    std::ranges::for_each(gpus, [&](const EntitySummary* gpu) { group.by_host[gpu->entity.host].push_back(gpu); });
    find_load_outliers(gpus, source, found);
    find_narrow_links(group);
    find_drift(group, "driver", [](const EntitySummary& gpu) { return gpu.entity.trait(traits::kDriver); });
    find_drift(group, "firmware", [](const EntitySummary& gpu) { return gpu.entity.trait(traits::kFirmware); });
    find_drift(group, "power limit", [](const EntitySummary& gpu) -> std::string {
      const double limit = std::fmax(gpu.busy_means[Signal::power_limit], gpu.means[Signal::power_limit]);
      if (is_known(limit)) {
        return fmt::format("{:.0f} W", limit);
      }
      return "";
    });
    // dcgm-exporter shows a GPU with MIG only as its instances. A node with two models has fewer of each.
    std::erase_if(group.by_host, [&](const auto& entry) { return split_hosts.contains(entry.first); });
    for (const NodeState* node : nodes) {
      if (const auto own = group.by_host.find(node->name);
          own != group.by_host.end() && own->second.size() != node->gpus.size()) {
        group.by_host.erase(own);
      }
    }
    find_missing(group);
  }
  return found;
}

void set_baselines(std::span<Facts> hosts) {
  constexpr double kAlike = 0.1;
  struct Kind {
    std::vector<Facts*> hosts;
    std::map<std::string, std::vector<double>> figures;
  };
  std::map<std::pair<std::string, double>, Kind> kinds;
  for (Facts& facts : hosts) {
    const Baseline own = doctor::baseline_of(facts);
    double rate = 0;
    std::ranges::for_each(facts.ports, [&](const RdmaPort& port) { rate = std::max(rate, port.rate.value_or(0)); });
    if (!own.figures.empty() && !facts.contended) {
      std::string hardware = own.hardware;
      if (hardware.empty() && !facts.gpus.empty()) {
        hardware = facts.gpus.front().model;
      }
      Kind& kind = kinds[{hardware, rate}];
      kind.hosts.push_back(&facts);
      std::ranges::for_each(own.figures, [&](const auto& entry) { kind.figures[entry.first].push_back(entry.second); });
    }
  }
  for (auto& [name, kind] : kinds) {
    Baseline usual{.file = fmt::format("the median of {} similar nodes", kind.hosts.size()),
                   .like_nodes = kind.hosts.size()};
    for (const auto& [key, values] : kind.figures) {
      // Figures that scatter are of nodes or runs that are not alike after all.
      const double median = analysis::median_of(values);
      const auto near =
          std::ranges::count_if(values, [&](double value) { return std::abs(value - median) <= kAlike * median; });
      if (values.size() >= 3 && 3 * near >= 2 * std::ssize(values)) {
        usual.figures[key] = median;
      }
    }
    for (Facts* facts : kind.hosts) {
      if (!facts->baseline && !usual.figures.empty()) {
        facts->baseline = usual;
      }
    }
  }
}

std::vector<EntitySummary> gpus_of(const Facts& facts) {
  std::vector<EntitySummary> gpus;
  for (const GpuFacts& gpu : facts.gpus) {
    if (!gpu.index || !gpu.listed) {
      continue;
    }
    EntitySummary& one =
        gpus.emplace_back(EntitySummary{{EntityKind::gpu, facts.host, std::to_string(*gpu.index), gpu.model}});
    one.entity.traits = {{traits::kUuid, gpu.uuid},
                         {traits::kDriver, value_of(facts.driver_version).value_or("")},
                         {traits::kFirmware, gpu.firmware}};
    if (gpu.pci) {
      one.entity.traits[traits::kPci] = gpu.pci->kernel_form();
    }
    one.means = values_of(gpu);
    if (one.means[Signal::gpu_util] >= analysis::kBusyUtil) {
      one.busy_seconds = 1;
      one.busy_means = one.means;
    } else if (gpu.get(GpuDetail::link_loaded) == 1) {
      one.busy_means[Signal::pcie_width] = one.means[Signal::pcie_width];
    }
  }
  return gpus;
}

}  // namespace gpusleuth::fleet
