#include "analysis/causes/peers.hpp"

#include <algorithm>

#include "analysis/causes/measures.hpp"

namespace gpusleuth::analysis {
namespace {

constexpr std::array kCompared{Signal::gpu_util, Signal::sm_active, Signal::gpu_temp, Signal::sm_clock, Signal::power};

double reading(const GpuValues& values, size_t at) {
  if (at == 0) {
    return utilization_of(values);
  }
  return values.at(kCompared.at(at));
}

}  // namespace

void PeerGroup::add(const GpuValues& values) {
  constexpr size_t kUsualSize = 8;
  for (size_t at = 0; at < kCompared.size(); ++at) {
    if (const double value = reading(values, at); is_known(value)) {
      std::vector<double>& sorted = sorted_.at(at);
      sorted.reserve(kUsualSize);
      sorted.insert(std::ranges::upper_bound(sorted, value), value);
    }
  }
}

GpuValues PeerGroup::medians_without(const GpuValues* member) const {
  GpuValues medians;
  for (size_t at = 0; at < kCompared.size(); ++at) {
    const std::vector<double>& sorted = sorted_.at(at);
    double own = kUnknown;
    if (member != nullptr) {
      own = reading(*member, at);
    }
    size_t count = sorted.size();
    if (is_known(own)) {
      --count;
    }
    if (count == 0) {
      continue;
    }
    // The member's own value is still in the list, so step over it.
    size_t middle = (count - 1) / 2;
    if (own <= sorted[middle]) {
      ++middle;
    }
    medians.at(kCompared.at(at)) = sorted[middle];
  }
  return medians;
}

double gap_to_others(const GpuValues& own, bool is_slowed, const GpuValues& others, size_t parties) {
  const double util = utilization_of(own);
  const double usual = others[Signal::gpu_util];
  if (is_slowed && own[Signal::sm_clock] <= 0.85 * others[Signal::sm_clock]) {
    return 1 - (own[Signal::sm_clock] / others[Signal::sm_clock]);
  }
  // Of two, either may be the odd one.
  if (parties < 3 || util < kQuietUtil || usual < kQuietUtil) {
    return 0;
  }
  // It computes while the others spin.
  if (usual >= kBusyUtil && own[Signal::sm_active] >= others[Signal::sm_active] + 0.2) {
    return 1 - (others[Signal::sm_active] / own[Signal::sm_active]);
  }
  // It waits for its data while they spin, or it computes while they sleep.
  if ((usual >= 90 && util <= usual - 25) || util >= usual + 25) {
    return std::abs(util - usual) / 100;
  }
  return 0;
}

}  // namespace gpusleuth::analysis
