#pragma once

#include <map>

#include "base/error.hpp"
#include "formats/series/log_rows.hpp"
#include "formats/series/tables/table_layout.hpp"
#include "model/billing/holder.hpp"

namespace gpusleuth::series {

// One row's cells, as one of the layout's series sees them.
struct TableRow {
  const TableLayout& layout;
  const TableLayout::Series& series;
  const Cells& cells;

  // Empty where the table has no such column.
  [[nodiscard]] std::string_view operator[](TableRole role) const {
    if (const auto place = layout.column(role)) {
      return cells[*place];
    }
    const auto label = series.labels.find(role);
    if (label == series.labels.end()) {
      return std::string_view();
    }
    return label->second;
  }
};

// Whose readings a table's rows hold. Whatever tells two GPUs apart, in any column, keeps them apart.
class TableEntities {
 public:
  // The kinds of entity that one row can speak of. The first four are those of EntityKind.
  enum class Part : uint8_t { gpu, host, disk, job, mig_instance, count };

  // Makes the row the present one. It must last until the next call.
  void start_row(const TableRow& row, double time);

  // For when the columns have changed.
  void forget_cells() {
    devices_.clear();
    device_ = nullptr;
  }

  // dcgm-exporter repeats the whole GPU's power and temperature for each MIG instance.
  [[nodiscard]] Part part_for(const TableTarget& target) const {
    if (target.is_per_instance && !device_->mig_id.empty()) {
      return Part::mig_instance;
    }
    return static_cast<Part>(target.kind);
  }

  // Of the present row. The object stays the same for as long as nothing of it changes.
  const EntityPointer& get(Part part);

  [[nodiscard]] Status check_size() const { return check_entity_count(std::max(devices_.size(), latest_.size())); }

  // Empty if there is nothing to say.
  [[nodiscard]] std::string note() const;

 private:
  // What is known of the rows that have the same identifying cells.
  struct Device {
    std::string_view key;     // those cells, joined
    std::string description;  // the other cells, joined
    const TableLayout::Series* series = nullptr;
    Device* next = nullptr;  // whose row followed its own the last time
    std::array<EntityPointer, static_cast<size_t>(Part::count)> entities;
    // Their places in `latest_`, which are kept when a new job makes new entities.
    std::array<EntityPointer*, static_cast<size_t>(Part::count)> latest{};
    std::string mig_id;
    double time = kUnknown;
    double time_before = kUnknown;
    double shared_at = kUnknown;               // when it last had rows of several jobs
    std::map<std::string, double> holders;     // while it is shared: each job, and the time of its last row
    std::map<std::string, HolderTraits> jobs;  // those, and that of its latest row
    std::string workload;
  };

  Device& find_device(const TableRow& row);
  void follow_holders(bool is_same_time);
  std::string host_name();
  Entity describe(Part part);
  void describe_gpu(Entity& gpu, bool is_instance);
  void add_holder(Entity& entity) const;

  const TableRow* row_ = nullptr;
  Device* device_ = nullptr;
  std::string key_;
  std::map<std::string, Device> devices_;  // a tree, since rows with like names follow each other
  std::map<std::tuple<EntityKind, std::string, std::string>, EntityPointer> latest_;
  std::map<std::string, std::string> first_addresses_;  // by their host's name
  GpuNames names_;
  bool lacks_profiles_ = false;
};

}  // namespace gpusleuth::series
