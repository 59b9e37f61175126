#include "analysis/live/interval_means.hpp"

namespace gpusleuth {
namespace {

template <class AnyFrame, class Visit>
void for_each_entity(AnyFrame& frame, Visit visit) {
  for (auto& gpu : frame.gpus) {
    visit(std::pair(gpu.identity.pci, std::optional<unsigned>()), gpu.readings);
    for (auto& instance : gpu.instances) {
      visit(std::pair(gpu.identity.pci, std::optional(instance.id)), instance.readings);
    }
  }
}

}  // namespace

void IntervalMeans::observe(const Frame& frame) {
  for_each_entity(frame, [&](const Key& key, const Readings& readings) {
    Sums& sums = open_[key];
    for (size_t i = 0; i < kFields.size(); ++i) {
      if (const auto value = readings.get(kFields[i].field); value && kFields[i].is(FieldInfo::kMean)) {
        sums.total[i] += *value;
        ++sums.count[i];
      }
    }
  });
}

void IntervalMeans::close_interval() { closed_ = std::exchange(open_, {}); }

void IntervalMeans::apply(Frame& frame) const {
  for_each_entity(frame, [&](const Key& key, Readings& readings) {
    const auto found = closed_.find(key);
    for (size_t i = 0; found != closed_.end() && i < kFields.size(); ++i) {
      if (const Sums& sums = found->second; sums.count[i] > 0 && readings.has(kFields[i].field)) {
        readings.set(kFields[i].field, sums.total[i] / sums.count[i]);
      }
    }
  });
}

}  // namespace gpusleuth
