#include "fleet/heat_rows.hpp"

#include <algorithm>

namespace gpusleuth::fleet {

// Moves or merges the steps until one of them holds `time`.
void HeatRows::make_room(double time) {
  while (step_at(time) - first_ >= kSteps) {
    const int64_t old_first = first_;
    int64_t halvings = 0;
    if (slides_) {
      first_ = step_at(time) - kSteps + 1;
    } else {
      halvings = 1;
      first_ >>= 1;
      step_ *= 2;
    }
    for (auto& [host, cells] : rows_) {
      const auto old = std::exchange(cells, {});
      for (int64_t at = 0; at < kSteps; ++at) {
        if (const int64_t place = ((old_first + at) >> halvings) - first_; place >= 0) {
          cells.at(static_cast<size_t>(place)).sum += old.at(static_cast<size_t>(at)).sum;
          cells.at(static_cast<size_t>(place)).count += old.at(static_cast<size_t>(at)).count;
        }
      }
    }
    used_ = 1;
  }
  used_ = std::max(used_, step_at(time) - first_ + 1);
}

void HeatRows::add(const std::string& host, double from, double to, double value) {
  constexpr double kJustBefore = 0.001;
  const bool are_times_valid = std::abs(from) < 1e12 && std::abs(to) < 1e12;
  if (!is_known(value) || !are_times_valid) {
    return;
  }
  if (used_ == 0) {
    first_ = step_at(std::min(from, to - kJustBefore));
  }
  make_room(to - kJustBefore);
  auto& cells = rows_[host];
  const int64_t last = step_at(to - kJustBefore);
  for (int64_t at = std::max(std::min(step_at(from), last), first_); at <= last; ++at) {
    Cell& cell = cells.at(static_cast<size_t>(at - first_));
    cell = {cell.sum + static_cast<float>(value), cell.count + 1};
  }
}

std::vector<float> HeatRows::row(const std::string& host) const {
  std::vector<float> means(static_cast<size_t>(used_), NAN);
  const auto found = rows_.find(host);
  for (size_t at = 0; found != rows_.end() && at < means.size(); ++at) {
    const Cell& cell = found->second.at(at);
    if (cell.count > 0) {
      means[at] = cell.sum / cell.count;
    }
  }
  return means;
}

}  // namespace gpusleuth::fleet
