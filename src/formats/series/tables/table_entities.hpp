#pragma once

#include <map>

#include "base/error.hpp"
#include "formats/series/log_rows.hpp"
#include "formats/series/tables/table_layout.hpp"
#include "model/billing/owner.hpp"

namespace gpusleuth::series {

// One row's cells, as one of the layout's series sees them. It refers to all three, and owns nothing.
struct TableRow {
  const TableLayout& layout;
  const TableLayout::Series& series;
  const Cells& cells;

  // Returns the cell of that role, or the label of that role in the series' heading, or "".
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

// Works out which GPU, host, disk or job each row of a table belongs to. Two rows that differ in any identifying column
// are of different devices.
class TableEntities {
 public:
  // The entities that one row can have readings of. The first four match EntityKind.
  enum class Part : uint8_t { gpu, host, disk, job, mig_instance, count };

  // Makes `row` the present row. It must stay valid while get() and part_for() are called for it.
  void start_row(const TableRow& row, double time);

  // Call it when the table's columns have changed.
  void forget_cells() {
    sources_.clear();
    sources_hint_ = sources_.end();
    source_ = nullptr;
  }

  // Says whose reading a cell is. In a MIG instance's row, dcgm-exporter repeats the whole GPU's power and temperature.
  [[nodiscard]] Part part_for(const TableTarget& target) const {
    if (target.is_per_instance && !source_->mig_id.empty()) {
      return Part::mig_instance;
    }
    return static_cast<Part>(target.kind);
  }

  // Returns an entity of the present row. It is the same object for as long as nothing about it changes.
  const EntityPointer& get(Part part);

  [[nodiscard]] Status check_size() const { return check_entity_count(std::max(sources_.size(), latest_.size())); }

  // A note for the report, or "".
  [[nodiscard]] std::string note() const;

 private:
  // What is known of all rows that have the same identifying cells, which is mostly one GPU.
  struct RowSource {
    std::string_view key;     // those cells, joined
    std::string description;  // the other cells, joined
    const TableLayout::Series* series = nullptr;
    RowSource* next = nullptr;  // the one whose row followed this one's the last time
    std::array<EntityPointer, static_cast<size_t>(Part::count)> entities;
    // Their places in `latest_`, which are kept when a new job makes new entities.
    std::array<EntityPointer*, static_cast<size_t>(Part::count)> latest{};
    std::string mig_id;
    double time = kUnknown;
    double time_before = kUnknown;
    double shared_at = kUnknown;              // when it last had rows of several jobs
    std::map<std::string, double> holders;    // while it is shared: each job, and the time of its last row
    std::map<std::string, OwnerTraits> jobs;  // those, and that of its latest row
    std::string workload;
  };

  RowSource& find_source(const TableRow& row);
  void follow_holders(bool is_same_time);
  std::string host_name();
  Entity describe(Part part);
  [[nodiscard]] std::string gpu_name(const Entity& gpu, const std::string& uuid, const std::string& pci) const;
  void describe_gpu(Entity& gpu, bool is_instance);
  void add_holder(Entity& entity) const;

  const TableRow* row_ = nullptr;
  RowSource* source_ = nullptr;
  std::string key_;
  std::map<std::string, RowSource> sources_;
  std::map<std::tuple<EntityKind, std::string, std::string>, EntityPointer> latest_;
  // Rows mostly come sorted by name, so a new key mostly belongs after the last. These hints then save the search.
  decltype(sources_)::iterator sources_hint_ = sources_.end();
  decltype(latest_)::iterator latest_hint_ = latest_.end();
  std::map<std::string, std::string> first_addresses_;  // by their host's name
  GpuNames names_;
  bool lacks_profiles_ = false;
};

}  // namespace gpusleuth::series
