#include "model/readings/chart_data.hpp"

#include "base/text.hpp"

namespace gpusleuth {
namespace {

constexpr float kGap = std::numeric_limits<float>::quiet_NaN();
constexpr size_t kMostRows = 160;                  // of a fixed span
constexpr size_t kMostCells = size_t{256} * 1024;  // rows times steps, of a growing span
constexpr size_t kLeastCapacity = 32;
constexpr size_t kMostPeriods = 200;

double round_step(double least) {
  constexpr std::array kSteps{1.0, 2.0, 3.0, 5.0, 10.0, 15.0, 20.0, 30.0, 60.0, 90.0, 120.0, 150.0, 180.0, 240.0};
  const auto* step = std::ranges::lower_bound(kSteps, least);
  if (step != kSteps.end()) {
    return *step;
  }
  return std::ceil(least / 300) * 300;
}

void note_period(std::vector<ChartData::JobPeriod>& periods, const std::string& workload, double start, double end) {
  if (!periods.empty() && periods.back().workload == workload) {
    periods.back().end = end;
  } else if (periods.size() < kMostPeriods) {
    periods.push_back({workload, start, end});
  }
}

// Fills the empty steps between two regular readings with the later one, since a reading stands for the span that ends
// with it. `readings` is the usual number of readings in a step that has any.
void fill_short_gaps(std::vector<float>& values, float readings) {
  constexpr float kLongestPause = 2.5;  // of the usual distance
  std::vector<size_t> filled;
  std::vector<size_t> distances;
  for (size_t at = 0; at < values.size(); ++at) {
    if (!std::isnan(values[at])) {
      if (!filled.empty()) {
        distances.push_back(at - filled.back());
      }
      filled.push_back(at);
    }
  }
  // Two readings do not show what the usual distance is.
  if (distances.size() < 2) {
    return;
  }
  const auto middle = distances.begin() + static_cast<ptrdiff_t>((distances.size() - 1) / 2);
  std::ranges::nth_element(distances, middle);
  const float longest = kLongestPause * static_cast<float>(*middle) / readings;
  for (size_t at = 1; at < filled.size(); ++at) {
    const size_t distance = filled[at] - filled[at - 1];
    if (static_cast<float>(distance) <= longest) {
      std::ranges::fill(std::span(values).subspan(filled[at - 1] + 1, distance - 1), values[filled[at]]);
    }
  }
}

// Merges values into the track's column of that key. `choose` decides where both have a value.
template <class Choose>
void merge(ChartData::Track& track, const Charted& about, std::vector<float> values, Choose choose) {
  if (std::ranges::all_of(values, [](float value) { return std::isnan(value); })) {
    return;
  }
  std::vector<float>& column = track.columns.try_emplace(about.key, values.size(), kGap).first->second;
  for (size_t at = 0; at < values.size(); ++at) {
    const float value = values[at] * static_cast<float>(about.factor);
    if (std::isnan(column[at])) {
      column[at] = value;
    } else {
      column[at] = choose(column[at], value);
    }
  }
}

}  // namespace

std::span<const Charted> charted(EntityKind kind) {
  const auto rank = [](const Charted& about) { return info(about.signal).kind; };
  return std::ranges::equal_range(kCharted, kind, {}, rank);
}

bool is_charted(Signal signal) { return std::ranges::count(kCharted, signal, &Charted::signal) > 0; }

ChartPoint ChartPoint::of(const Point& point) {
  constexpr double kLargest = 1e30;
  ChartPoint small{point.time};
  small.values.fill(kGap);
  size_t slot = 0;
  for (const Charted& about : charted(point.entity->kind)) {
    const double value = point.values[about.signal];
    if (std::abs(value) < kLargest) {
      small.values.at(slot) = static_cast<float>(value);
    }
    ++slot;
  }
  return small;
}

bool is_listed_before(const Entity& one, const Entity& other) {
  const auto place = [](const Entity& entity) {
    const auto [gpu, instance] = cut(entity.name, ".");
    return std::tuple(std::string_view(entity.host), entity.kind, gpu.size(), gpu, instance.size(), instance);
  };
  return place(one) < place(other);
}

ChartDataBuilder::ChartDataBuilder(double from, double to, size_t most_steps)
    : grows_(false), step_(round_step((to - from) / static_cast<double>(most_steps))) {
  start_ = std::floor(from / step_) * step_;
  capacity_ = used_ = static_cast<size_t>((to - start_) / step_) + 1;
}

void ChartDataBuilder::observe(const Point& point) {
  const ChartPoint small = ChartPoint::of(point);
  std::span<const ChartPoint> points;
  if (point.values.has_any()) {
    points = {&small, 1};
  }
  observe(*point.entity, points);
}

void ChartDataBuilder::observe(const Entity& entity, std::span<const ChartPoint> points) {
  const std::span<const Charted> signals = charted(entity.kind);
  Row* row = nullptr;
  for (const ChartPoint& point : points) {
    if (!is_known(start_)) {
      start_ = point.time;
    }
    while (grows_ && std::isfinite(point.time) && (point.time - start_) / step_ >= static_cast<double>(capacity_)) {
      widen();
    }
    const double place = (point.time - start_) / step_;
    if (!is_known(place) || place < 0 || place >= static_cast<double>(capacity_)) {
      continue;
    }
    if (row == nullptr) {
      row = row_of(entity);
      if (row == nullptr) {
        return;
      }
      row->entity = entity;
      note_period(row->periods, entity.workload, point.time, point.time);
    }
    if (row->periods.back().workload == entity.workload) {
      row->periods.back().end = point.time;
    }
    const auto at = static_cast<size_t>(place);
    used_ = std::max(used_, at + 1);
    for (size_t slot = 0; slot < signals.size(); ++slot) {
      if (const float value = point.values[slot]; !std::isnan(value)) {
        row->cells[slot].resize(capacity_);
        Cell& cell = row->cells[slot][at];
        if (signals[slot].peak && cell.count > 0) {
          cell.total = std::max(cell.total, value);
        } else {
          cell.total += value;
        }
        ++cell.count;
      }
    }
  }
  if (grows_ && rows_.size() * capacity_ > kMostCells) {
    halve_capacity();
  }
}

ChartDataBuilder::Row* ChartDataBuilder::row_of(const Entity& entity) {
  if (const auto known = rows_.find(std::tie(entity.kind, entity.host, entity.name)); known != rows_.end()) {
    return &known->second;
  }
  const size_t most_rows = grows_ ? kMostCells / kLeastCapacity : kMostRows;
  if (rows_.size() >= most_rows) {
    problem_ = fmt::format("Only the first {} GPUs, hosts and disks are drawn.", rows_.size());
    return nullptr;
  }
  return &rows_[{entity.kind, entity.host, entity.name}];
}

void ChartDataBuilder::halve_capacity() {
  capacity_ /= 2;
  if (used_ > capacity_) {
    widen();
  }
  for (auto& [key, row] : rows_) {
    for (std::vector<Cell>& cells : row.cells) {
      cells.resize(std::min(cells.size(), capacity_));
      cells.shrink_to_fit();
    }
  }
}

void ChartDataBuilder::widen() {
  step_ *= 2;
  used_ = (used_ + 1) / 2;
  for (auto& [key, row] : rows_) {
    const std::span<const Charted> signals = charted(row.entity.kind);
    for (size_t slot = 0; slot < signals.size(); ++slot) {
      std::vector<Cell>& cells = row.cells.at(slot);
      for (size_t at = 0; at < cells.size(); ++at) {
        const Cell old = std::exchange(cells[at], {});
        Cell& cell = cells[at / 2];
        if (signals[slot].peak) {
          cell.total = std::max(cell.total, old.total);
        } else {
          cell.total += old.total;
        }
        cell.count += old.count;
      }
    }
  }
}

std::vector<float> ChartDataBuilder::column(const Row& row, size_t slot, size_t size) const {
  const std::vector<Cell>& cells = row.cells.at(slot);
  const bool peak = charted(row.entity.kind)[slot].peak;
  std::vector<float> values(size, kGap);
  float readings = 0;
  float filled = 0;
  for (size_t at = 0; at < std::min(cells.size(), used_); ++at) {
    if (cells[at].count > 0) {
      values[at] = cells[at].total;
      if (!peak) {
        values[at] /= cells[at].count;
      }
      readings += cells[at].count;
      ++filled;
    }
  }
  fill_short_gaps(values, readings / std::max(filled, 1.0F));
  return values;
}

void ChartDataBuilder::add_disks(const Row& host, bool silent_disks_are_idle, size_t size,
                                 ChartData::Track& track) const {
  const std::span<const Charted> signals = charted(EntityKind::disk);
  const std::vector<Cell>& host_cells = host.cells.front();
  const auto higher = [](float one, float other) { return std::fmax(one, other); };
  std::vector<const Row*> disks;
  for (auto entry = rows_.lower_bound(std::tuple(EntityKind::disk, host.entity.host, ""));
       entry != rows_.end() && entry->second.entity.kind == EntityKind::disk &&
       entry->second.entity.host == host.entity.host;
       ++entry) {
    disks.push_back(&entry->second);
  }
  for (size_t slot = 0; slot < signals.size(); ++slot) {
    // Stands for a disk that was read whenever the host was, and has the highest total of each step.
    Row busiest{{EntityKind::disk}};
    std::vector<Cell>& cells = busiest.cells.at(slot);
    std::ranges::transform(host_cells, std::back_inserter(cells), [](Cell cell) { return Cell{0, cell.count}; });
    for (const Row* row : disks) {
      const Row& disk = *row;
      if (!silent_disks_are_idle || cells.empty()) {
        merge(track, signals[slot], column(disk, slot, size), higher);
        continue;
      }
      for (size_t at = 0; at < disk.cells.at(slot).size(); ++at) {
        cells[at].total = std::max(cells[at].total, disk.cells.at(slot)[at].total);
      }
    }
    if (silent_disks_are_idle) {
      merge(track, signals[slot], column(busiest, slot, size), higher);
    }
  }
}

ChartData ChartDataBuilder::make(bool silent_disks_are_idle) const {
  const double start = is_known(start_) ? start_ : 0;
  ChartData data{start, step_, used_, {}, problem_};
  std::map<std::string, Row> bare_hosts;  // of which only disks were recorded
  std::vector<const Row*> shown;
  for (const auto& [key, row] : rows_) {
    const std::string& host = row.entity.host;
    if (row.entity.kind != EntityKind::disk) {
      shown.push_back(&row);
    } else if (!rows_.contains(std::tuple(EntityKind::host, host, "")) && !bare_hosts.contains(host)) {
      shown.push_back(&(bare_hosts[host] = Row{{EntityKind::host, host}}));
    }
  }
  std::ranges::sort(shown, is_listed_before, &Row::entity);
  for (const Row* row : shown) {
    ChartData::Track& track = data.tracks.emplace_back(ChartData::Track{row->entity, row->periods});
    std::erase_if(track.periods, [](const ChartData::JobPeriod& period) { return period.workload.empty(); });
    const std::span<const Charted> signals = charted(row->entity.kind);
    for (size_t slot = 0; slot < signals.size(); ++slot) {
      merge(track, signals[slot], column(*row, slot, used_), [](float first, float /*stand_in*/) { return first; });
    }
    if (row->entity.kind == EntityKind::host) {
      add_disks(*row, silent_disks_are_idle, used_, track);
    }
  }
  return data;
}

}  // namespace gpusleuth
