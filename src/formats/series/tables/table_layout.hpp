#pragma once

// What the header of a table says of its columns.

#include "formats/series/tables/cells.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth::series {

// Where the numbers of a column, or of a row's metric, go.
struct TableTarget {
  Signal signal{};
  double factor = 1;
  bool stands_in = false;  // for a better field that the row may have too
  std::string unit;        // if the heading names one
  EntityKind kind = info(signal).kind;
  bool is_share = info(signal).unit == "0 to 1" && factor == 1;
  bool is_per_instance = info(signal).field && info(*info(signal).field).is(FieldInfo::kPerInstance);
};

std::optional<TableTarget> find_table_target(std::string_view name);

// The columns that are not readings. Those from `host` to `disk` tell devices apart, and the later ones describe them.
enum class TableRole : uint8_t {
  time,
  time_base,
  metric,
  value,
  host,
  address,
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
  space,
  user,
  count,
};

// A column with such a heading holds the trait that the rest of it names.
inline constexpr std::string_view kTraitPrefix = "trait_";

// The heading under which a table has a trait.
std::string heading_of_trait(const std::string& key);

struct TableLayout {
  // Columns of readings whose headings have the same labels, as in DCGM_FI_DEV_GPU_UTIL{gpu="0"}. Mostly, none.
  struct Series {
    std::map<TableRole, std::string> labels;
    std::vector<std::pair<size_t, TableTarget>> fields;
  };

  std::string header;
  char separator = ',';
  size_t width = 0;
  std::array<std::optional<size_t>, static_cast<size_t>(TableRole::count)> roles{};
  std::vector<std::pair<size_t, std::string>> traits;
  std::vector<size_t> naming_columns;      // of the roles that tell devices apart
  std::vector<size_t> describing_columns;  // of the later roles, and of the traits
  std::vector<Series> series{1};

  [[nodiscard]] std::optional<size_t> column(TableRole role) const { return roles[static_cast<size_t>(role)]; }
  [[nodiscard]] bool is_long() const { return column(TableRole::metric) && column(TableRole::value); }

  void split(std::string_view line, Cells& cells) const;
};

// Nothing unless the line is a table's header.
std::optional<TableLayout> read_table_header(std::string_view line);

// A cell's text, without the doubling of quotes, and without the apostrophe that keeps it from being a formula.
std::string text_of_cell(std::string_view cell);

}  // namespace gpusleuth::series
