#include "formats/series/tables/table_layout.hpp"

#include "base/strings/pattern.hpp"
#include "base/text.hpp"
#include "formats/metrics/prometheus_text.hpp"
#include "model/billing/owner.hpp"
#include "model/hardware/mig.hpp"
#include "model/readings/dcgm_signal.hpp"

namespace gpusleuth::series {
namespace {

// The headings of each TableRole, best first. Where a table has several, the best wins wherever it stands: beside
// "gpu", an "index" only numbers the rows. Prometheus puts the exporter's own pod under "pod", and moves the GPU's to
// "exported_pod".
constexpr std::array<std::string_view, static_cast<size_t>(TableRole::count)> kRoleNames{
    "timestamp time timeutc datetime",
    "time_base",
    "metric __name__ metric_name",
    "value",
    "host node kubernetes_node node_name nodename hostname",
    "instance",
    "gpu gpu_id gpu_index index",
    "uuid gpu_uuid",
    "device",
    "pci_bus_id pci.bus_id pci",
    "gpu_i_id gpu_instance_id mig_id mig_instance",
    "disk",
    "model modelname model_name gpu_model gpu_name",
    "gpu_i_profile mig_profile",
    "workload job_name job_id jobid",
    "hpc_job",
    "exported_pod pod_name pod",
    "exported_namespace pod_namespace namespace",
    "user username user_name"};

// The traits whose columns need no kTraitPrefix.
constexpr std::array kPlainTraits{traits::kDriver, traits::kFirmware, traits::kFleetJob, traits::kTrouble,
                                  traits::kParentModel};

std::optional<size_t> find_name(std::span<const std::string> names, std::string_view wanted) {
  for (const std::string_view name : split_words(wanted)) {
    if (const auto found = std::ranges::find(names, name); found != names.end()) {
      return static_cast<size_t>(found - names.begin());
    }
  }
  return std::nullopt;
}

std::string plain_name(std::string_view heading) { return lower_case(join(split_words(heading), "_")); }

// Grafana heads a column with its series, unless the panel has a legend.
void add_labelled_field(size_t at, std::string_view heading, TableLayout& layout) {
  const std::string line = text_of_cell(heading) + " 0";
  ScrapedSample sample;
  if (!read_sample(line, sample)) {
    return;
  }
  std::string metric(sample.name);
  if (metric.empty()) {
    metric = sample.labels.first_of("__name__");
  }
  const auto target = find_table_target(metric);
  if (!target) {
    return;
  }
  std::vector<std::string> names;
  names.reserve(sample.labels.pairs.size());
  for (const auto& [name, value] : sample.labels.pairs) {
    names.push_back(lower_case(name));
  }
  std::map<TableRole, std::string> labels;
  for (auto role = static_cast<size_t>(TableRole::host); role < kRoleNames.size(); ++role) {
    if (const auto place = find_name(names, kRoleNames.at(role))) {
      labels[static_cast<TableRole>(role)] = sample.labels.pairs[*place].second;
    }
  }
  if (layout.series.back().labels != labels) {
    layout.series.push_back({std::move(labels)});
  }
  layout.series.back().fields.emplace_back(at, *target);
}

void list_label_columns(TableLayout& layout) {
  for (auto role = static_cast<size_t>(TableRole::host); role < layout.roles.size(); ++role) {
    const auto place = layout.roles.at(role);
    if (place && role <= static_cast<size_t>(TableRole::disk)) {
      layout.naming_columns.push_back(*place);
    } else if (place) {
      layout.describing_columns.push_back(*place);
    }
  }
  for (const auto& [at, key] : layout.traits) {
    layout.describing_columns.push_back(at);
  }
}

}  // namespace

std::optional<TableTarget> find_table_target(std::string_view name) {
  static const Pattern with_unit(R"(^(\w+) ?[\[(]([^\])]{1,8})[\])]$)");
  // DCGM's names are in upper case, and ours in lower.
  std::string signal_name(name);
  if (!name.starts_with("DCGM_")) {
    signal_name = plain_name(name);
  }
  if (const auto signal = find_signal(signal_name)) {
    return TableTarget{*signal};
  }
  const Match match = with_unit.find(name);
  std::string field_name(match ? match[1] : name);
  // Some tools show a column's name as words.
  if (contains(field_name, " ")) {
    field_name = upper_case(join(split_words(field_name), "_"));
  }
  const auto field = find_dcgm_signal(field_name);
  if (!field) {
    return std::nullopt;
  }
  return TableTarget{field->signal, field->factor, field->is_fallback, std::string(match[2])};
}

std::string heading_of_trait(const std::string& key) {
  const bool has_own_name = key == traits::kUuid || key == traits::kPci || is_owner_trait(key);
  if (has_own_name || std::ranges::count(kPlainTraits, key) > 0) {
    return key;
  }
  return std::string(kTraitPrefix) + key;
}

void TableLayout::split(std::string_view line, Cells& cells) const {
  split_cells(line, separator, cells);
  if (separator != ' ' || cells.size() == width) {
    return;
  }
  // Where a tab has become one blank, a date and its clock are two words.
  cells = split_words(line);
  if (const size_t at = column(TableRole::time).value_or(cells.size());
      at + 1 < cells.size() && !contains(cells[at], ":") && contains(cells[at + 1], ":")) {
    cells[at] = std::string_view(cells[at].begin(), cells[at + 1].end());
    cells.erase(cells.begin() + static_cast<ptrdiff_t>(at) + 1);
  }
}

std::optional<TableLayout> read_table_header(std::string_view line) {
  // A scrape describes a field with its name and words such as "time".
  if (!contains(lower_case(line), "time") || line.starts_with("# HELP ")) {
    return std::nullopt;
  }
  // The commas between a heading's labels do not separate columns.
  const std::string_view plain = line.substr(0, line.find('{'));
  const auto most_used = [&](char c) { return std::ranges::count(plain, c); };
  char separator = std::ranges::max({',', ';', '\t', '|'}, {}, most_used);
  if (most_used(separator) == 0) {
    separator = ' ';
  }
  TableLayout layout{std::string(line), separator};
  Cells cells;
  layout.split(line, cells);
  layout.width = cells.size();
  std::vector<std::string> names;
  std::ranges::transform(cells, std::back_inserter(names), plain_name);
  for (size_t role = 0; role < kRoleNames.size(); ++role) {
    layout.roles.at(role) = find_name(names, kRoleNames.at(role));
  }
  // Prometheus's own "job" is the exporter, and comes with an "instance".
  if (!layout.column(TableRole::workload) && layout.column(TableRole::user) && !layout.column(TableRole::address)) {
    layout.roles.at(static_cast<size_t>(TableRole::workload)) = find_name(names, "job");
  }
  for (size_t at = 0; at < cells.size(); ++at) {
    if (contains(cells[at], "{")) {
      add_labelled_field(at, cells[at], layout);
    } else if (const auto target = find_table_target(cells[at])) {
      layout.series.front().fields.emplace_back(at, *target);
    } else if (names[at].starts_with(kTraitPrefix)) {
      layout.traits.emplace_back(at, names[at].substr(kTraitPrefix.size()));
    } else if (names[at] == traits::kAccount || std::ranges::count(kPlainTraits, names[at]) > 0) {
      layout.traits.emplace_back(at, names[at]);
    } else if (names[at].starts_with(traits::kLabelPrefix)) {
      layout.traits.emplace_back(at, label_trait(owner_kind_name(names[at])));
    }
  }
  list_label_columns(layout);
  // Substitutes come first, so that a signal's own field overwrites them.
  std::ranges::stable_partition(layout.series.front().fields,
                                [](const auto& field) { return field.second.is_fallback; });
  const bool has_readings = layout.is_long() || !layout.series.back().fields.empty();
  if (layout.column(TableRole::time) && has_readings) {
    return layout;
  }
  return std::nullopt;
}

}  // namespace gpusleuth::series
