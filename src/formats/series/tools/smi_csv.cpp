// A log of `nvidia-smi --query-gpu=... --format=csv`.

#include <cmath>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "formats/series/log_parser.hpp"
#include "formats/series/log_rows.hpp"
#include "formats/series/tables/column_units.hpp"
#include "formats/series/tools/smi_columns.hpp"
#include "formats/series/tools/smi_layout.hpp"
#include "model/hardware/pci_address.hpp"

namespace gpusleuth::series {
namespace {

using SmiRole = SmiColumn::Role;

// A row's cells by their role; absent where the log has no such column.
struct Row {
  std::optional<std::string_view> time, host, index, uuid, pci, model, user, workload;
  Values values;
  bool has_answer = false;  // a reading, or nvidia-smi's word that there is none
};

bool is_placeholder(std::string_view cell) { return cell.starts_with('[') || cell == "N/A"; }

void add_events(Row& row, uint64_t bits) {
  const auto before = static_cast<uint64_t>(std::fmax(row.values[Signal::clock_events], 0));
  row.values[Signal::clock_events] = static_cast<uint32_t>(before | bits);
  row.has_answer = true;
}

void read_cell(const SmiColumn& column, std::string_view cell, CellNumbers& numbers, Row& row) {
  switch (column.role) {
    case SmiRole::reading:
      if (!row.values.has(column.signal)) {
        const std::string_view digits = without_unit(cell);
        if (digits.empty()) {
          row.values[column.signal] = number_of_word(column.signal, cell);
        } else {
          row.values[column.signal] = numbers.read(digits);
        }
      }
      row.has_answer = row.has_answer || row.values.has(column.signal) || is_placeholder(cell);
      break;
    case SmiRole::event_mask:
      if (const auto bits = parse_number<uint64_t>(cell, 16)) {
        add_events(row, *bits);
      }
      break;
    case SmiRole::event:
      if (cell == "Active") {
        add_events(row, column.bit);
      } else if (cell == "Not Active") {
        add_events(row, 0);
      }
      break;
    case SmiRole::time:
      row.time = row.time.value_or(cell);
      break;
    case SmiRole::host:
      row.host = cell;
      break;
    case SmiRole::index:
      row.index = cell;
      break;
    case SmiRole::uuid:
      row.uuid = cell;
      break;
    case SmiRole::pci:
      row.pci = cell;
      break;
    case SmiRole::model:
      row.model = cell;
      break;
    case SmiRole::user:
      row.user = cell;
      break;
    case SmiRole::workload:
      row.workload = cell;
      break;
    case SmiRole::other:
      break;
  }
}

class SmiCsvParser final : public LogParser {
 public:
  SmiCsvParser(SmiLayout layout, Head head)
      : layout_(std::move(layout)), clock_(layout_.day_first), next_gpu_(layout_.first_gpu) {
    for (const std::string& line : head) {
      study(line);
    }
  }

  bool study(std::string_view line) override {
    split_cells(line, layout_.separator, cells_);
    for (size_t i = 0; cells_.size() == layout_.columns.size() && i < cells_.size(); ++i) {
      const SmiColumn& column = layout_.columns[i];
      // Utilisation is in doubt only where people named the column and left out the unit. The others are evidence.
      if (column.role == SmiRole::reading && (column.signal != Signal::gpu_util || has_doubtful_unit(i))) {
        units_.study(column.signal, layout_.numbers.read(without_unit(cells_[i])));
      }
    }
    return units_.doubts_utilization();
  }

  bool parse_line(std::string_view line, std::vector<Point>& out) override {
    if (line == header_) {
      next_gpu_ = 0;
      return true;
    }
    split_cells(line, layout_.separator, cells_);
    if (cells_.size() == layout_.columns.size() && parse_row(out)) {
      return true;
    }
    // It may be a new header. The command that made the log lists the same names, but is not one.
    SmiColumns columns = columns_by_heading(cells_);
    if (columns.empty() || contains(line, "--query")) {
      return false;
    }
    if (!header_.empty()) {
      next_gpu_ = 0;
    }
    layout_.columns = std::move(columns);
    header_ = line;
    last_cell_.clear();
    return true;
  }

  [[nodiscard]] std::string_view format() const override { return "nvidia-smi-csv"; }
  [[nodiscard]] Status check_size() const override { return gpus_.check_size(); }
  [[nodiscard]] TimeBase time_base() const override { return layout_.time_base; }

  [[nodiscard]] std::vector<std::string> notes() const override {
    std::vector<std::string> notes = layout_.notes;
    notes.push_back(layout_.numbers.note());
    std::erase(notes, "");
    std::ranges::copy(units_.notes(), std::back_inserter(notes));
    return notes;
  }

 private:
  [[nodiscard]] bool has_doubtful_unit(size_t column) const {
    return layout_.columns[column].is_renamed && without_unit(cells_[column]) == cells_[column];
  }

  // A hash of the cells that identify the row's GPU. Absent where the rows do not name their GPU.
  static std::optional<size_t> series_of(const Row& row) {
    if (!row.index && !row.uuid && !row.pci) {
      return std::nullopt;
    }
    size_t series = 0;
    for (const auto& cell : {row.host, row.index, row.uuid, row.pci}) {
      series = (series * 31) + std::hash<std::optional<std::string_view>>()(cell);
    }
    return series;
  }

  bool parse_row(std::vector<Point>& out) {
    Row row;
    size_t whole = cells_.size();
    if (last_cell_is_cut()) {
      --whole;
    }
    for (size_t i = 0; i < whole; ++i) {
      const SmiColumn& column = layout_.columns[i];
      const bool is_first = !row.values.has(column.signal);
      read_cell(column, cells_[i], layout_.numbers, row);
      if (is_first && has_doubtful_unit(i)) {
        row.values[column.signal] = units_.convert(column.signal, row.values[column.signal]);
      }
    }
    std::optional<double> time;
    if (layout_.time_base != TimeBase::counted) {
      if (row.time) {
        time = clock_.read(*row.time, series_of(row));
      }
      if (!time) {
        return false;
      }
    } else if (!row.has_answer) {
      return false;
    }
    EntityPointer gpu = gpu_of(row, time);
    if (!gpu) {
      return false;
    }
    last_cell_.clear();
    if (whole == cells_.size()) {
      last_cell_ = cells_.back();
    }
    const double sample_time = samples_.place(gpu.get(), time);
    out.push_back({sample_time, std::move(gpu), row.values});
    return true;
  }

  // A write that was cut short leaves the last cell without the unit, or some of the digits, that it has in the row
  // above.
  [[nodiscard]] bool last_cell_is_cut() const {
    const std::string_view cell = cells_.back();
    if (layout_.columns.back().role == SmiRole::event_mask) {
      return cell.size() < last_cell_.size() && last_cell_.size() == 18;
    }
    if (layout_.columns.back().role != SmiRole::reading) {
      return false;
    }
    const auto now = parse_quantity(cell);
    if (!now || !now->unit.empty()) {
      return false;
    }
    const auto above = parse_quantity(last_cell_);
    return above && !above->unit.empty();
  }

  // Returns the row's GPU, or null if the cell that names it is damaged.
  EntityPointer gpu_of(const Row& row, std::optional<double> time) {
    std::optional<size_t> index;
    key_ = row.host.value_or("");
    key_ += '\n';
    if (row.index) {
      // A column with empty cells comes out of pandas as 0.0, 1.0.
      std::string_view digits = *row.index;
      if (digits.ends_with(".0")) {
        digits.remove_suffix(2);
      }
      index = parse_number<size_t>(digits);
      if (!index) {
        return nullptr;
      }
      key_ += digits;
    } else if (row.uuid || row.pci) {
      const std::string_view id = row.uuid.value_or(row.pci.value_or(""));
      if (id.size() < std::exchange(id_length_, id.size())) {
        return nullptr;
      }
      key_ += id;
    } else {
      index = next_in_sample(time);
      key_ += std::to_string(*index);
    }
    if (row.index && row.uuid) {
      key_ += *row.uuid;
    }
    EntityPointer gpu = gpus_.find(key_, [&] { return describe(row, index); });
    if (row.user || row.workload) {
      return with_holder(gpu, row);
    }
    return gpu;
  }

  EntityPointer with_holder(const EntityPointer& gpu, const Row& row) {
    const std::string_view user = row.user.value_or("");
    const std::string_view workload = row.workload.value_or("");
    EntityPointer& held = held_[gpu.get()];
    if (!held || held->workload != workload || held->trait(traits::kUser) != user) {
      Entity entity = *gpu;
      entity.workload = workload;
      if (!user.empty()) {
        entity.traits[traits::kUser] = user;
      }
      held = std::make_shared<const Entity>(std::move(entity));
    }
    return held;
  }

  // Numbers the rows of each sample, for a log that does not name its GPUs.
  size_t next_in_sample(std::optional<double> time) {
    if (time && last_time_ && std::abs(*time - *last_time_) > layout_.longest_gap) {
      next_gpu_ = 0;
    }
    last_time_ = time;
    return next_gpu_++ % layout_.gpus;
  }

  // nvidia-smi lists GPUs in the order of their indexes.
  Entity describe(const Row& row, std::optional<size_t> index) {
    const std::string host(row.host.value_or(""));
    Entity gpu{EntityKind::gpu, host, std::to_string(index.value_or(gpus_of_host_[host]++))};
    if (row.model && !is_placeholder(*row.model)) {
      gpu.model = *row.model;
    }
    if (row.uuid && !is_placeholder(*row.uuid)) {
      gpu.traits[traits::kUuid] = *row.uuid;
      gpu.name = names_.name_for(host, gpu.name, std::string(*row.uuid));
    }
    if (const auto address = PciAddress::parse(row.pci.value_or(""))) {
      gpu.traits[traits::kPci] = address->kernel_form();
    }
    return gpu;
  }

  SmiLayout layout_;
  std::string header_;
  Cells cells_;
  std::string last_cell_;
  SmiClock clock_;
  SampleTimes samples_;
  ColumnUnits units_;
  Entities gpus_;
  GpuNames names_;
  std::map<const Entity*, EntityPointer> held_;  // each of gpus_ with its latest job and user
  std::map<std::string, size_t> gpus_of_host_;
  std::string key_;
  size_t id_length_ = 0;  // in the row above; all UUIDs or bus ids are equally long, so a shorter one is cut
  size_t next_gpu_;
  std::optional<double> last_time_;
};

}  // namespace

std::unique_ptr<LogParser> make_smi_csv_parser(Head head) {
  auto layout = find_smi_layout(head);
  if (!layout) {
    return nullptr;
  }
  return std::make_unique<SmiCsvParser>(std::move(*layout), head);
}

}  // namespace gpusleuth::series
