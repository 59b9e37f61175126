#include "trackers/backlog.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace gpusleuth {

void Backlog::add(const std::string& tag, const CurvePoint& point) {
  Curve& curve = curves_[tag];
  if (curve.offered++ % curve.stride != 0) {
    return;
  }
  curve.points.push_back(point);
  if (++size_ > capacity_) {
    thin();
  }
}

void Backlog::thin() {
  for (auto& [tag, curve] : curves_) {
    const size_t kept = (curve.points.size() + 1) / 2;
    for (size_t index = 0; index < kept; ++index) {
      curve.points[index] = curve.points[2 * index];
    }
    size_ -= curve.points.size() - kept;
    if (kept < curve.points.size()) {
      curve.stride *= 2;
    }
    curve.points.resize(kept);
  }
}

std::vector<TaggedPoint> Backlog::pop_batch(size_t most) {
  std::vector<TaggedPoint> taken;
  while (taken.size() < most && !curves_.empty()) {
    for (auto entry = curves_.begin(); entry != curves_.end() && taken.size() < most;) {
      auto& points = entry->second.points;
      taken.push_back({points.front(), entry->first});
      points.pop_front();
      if (points.empty()) {
        entry = curves_.erase(entry);
      } else {
        ++entry;
      }
    }
  }
  size_ -= taken.size();
  std::ranges::sort(taken, {}, [](const TaggedPoint& point) { return std::pair(point.step, point.time); });
  return taken;
}

}  // namespace gpusleuth
