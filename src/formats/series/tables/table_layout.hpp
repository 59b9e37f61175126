#pragma once

// What the header of a table says of its columns.

#include "formats/series/tables/cells.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth::series {

// The signal that a column's numbers are readings of, or those of a row in a long table.
struct TableTarget {
  Signal signal{};
  double factor = 1;         // from the column's unit to the signal's
  bool is_fallback = false;  // it is a substitute, used only if the row lacks the signal's own field
  std::string unit;          // if the heading names one
  EntityKind kind = info(signal).kind;
  bool is_share = info(signal).unit == "0 to 1" && factor == 1;
  bool is_per_instance = info(signal).field && info(*info(signal).field).is(FieldInfo::kPerInstance);
};

// `name` is a DCGM field or one of our signals, perhaps with a unit in brackets. Absent for any other.
std::optional<TableTarget> find_table_target(std::string_view name);

// The columns that are not readings. Those from `host` to `disk` identify a device, and the later ones describe it.
enum class TableRole : uint8_t {
  time,
  time_base,
  metric,
  value,
  host,
  address,  // Prometheus's "instance"
  gpu,
  uuid,
  device,
  pci,
  mig_id,
  disk,
  model,
  mig_profile,
  workload,
  slurm_job,
  pod,
  space,  // Kubernetes's namespace
  user,
  count,
};

// A column with such a heading holds the trait that the rest of it names.
inline constexpr std::string_view kTraitPrefix = "trait_";

// Returns the heading that an export gives a trait's column, and that read_table_header() reads back.
std::string heading_of_trait(const std::string& key);

// The meaning of each column of a table. Columns are counted from 0.
struct TableLayout {
  // The columns of readings whose headings have the same labels, as in DCGM_FI_DEV_GPU_UTIL{gpu="0"}. Most tables have
  // a single Series, without labels.
  struct Series {
    std::map<TableRole, std::string> labels;
    std::vector<std::pair<size_t, TableTarget>> fields;
  };

  std::string header;  // the line itself, so that its repeats are known
  char separator = ',';
  size_t width = 0;
  std::array<std::optional<size_t>, static_cast<size_t>(TableRole::count)> roles{};
  std::vector<std::pair<size_t, std::string>> traits;
  std::vector<size_t> naming_columns;      // of the roles that tell devices apart
  std::vector<size_t> describing_columns;  // of the later roles, and of the traits
  std::vector<Series> series{1};

  [[nodiscard]] std::optional<size_t> column(TableRole role) const { return roles[static_cast<size_t>(role)]; }
  [[nodiscard]] bool is_long() const { return column(TableRole::metric) && column(TableRole::value); }

  // Like split_cells(), but it also copes with tabs that have become single blanks.
  void split(std::string_view line, Cells& cells) const;
};

// Absent unless the line is a table's header, with a time column and at least one column of readings.
std::optional<TableLayout> read_table_header(std::string_view line);

}  // namespace gpusleuth::series
