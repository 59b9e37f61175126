#include "formats/series/tools/smi_columns.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "base/strings/pattern.hpp"
#include "base/text.hpp"
#include "formats/series/log_rows.hpp"
#include "formats/series/log_time.hpp"
#include "model/hardware/pci_address.hpp"

namespace gpusleuth::series {
namespace {

using SmiRole = SmiColumn::Role;

constexpr auto kLabels = std::to_array<std::pair<std::string_view, SmiRole>>({
    {"timestamp time datetime ts", SmiRole::time},
    {"hostname host node", SmiRole::host},
    {"index gpu gpu.index gpu.id gpu.idx idx", SmiRole::index},
    {"uuid gpu.uuid", SmiRole::uuid},
    {"pci.bus.id gpu.bus.id", SmiRole::pci},
    {"name gpu.name", SmiRole::model},
    {"user username", SmiRole::user},
    {"workload job job.id job.name", SmiRole::workload},
});

// nvidia-smi's own name comes first.
constexpr auto kReadings = std::to_array<std::pair<std::string_view, Signal>>({
    {"utilization.gpu gpu.utilization gpu.util util.gpu", Signal::gpu_util},
    {"utilization.memory memory.utilization memory.util mem.util util.mem", Signal::memory_util},
    {"memory.used mem.used gpu.memory.used gpu.mem.used", Signal::fb_used},
    {"memory.free mem.free", Signal::fb_free},
    {"memory.total mem.total", Signal::fb_total},
    {"power.draw power.draw.average power.draw.instant power", Signal::power},
    {"power.limit enforced.power.limit", Signal::power_limit},
    {"temperature.gpu gpu.temp temp.gpu temperature temp", Signal::gpu_temp},
    {"temperature.memory", Signal::memory_temp},
    {"clocks.current.sm clocks.sm clocks.current.graphics clocks.gr sm.clock", Signal::sm_clock},
    {"clocks.max.sm clocks.max.graphics clocks.max.gr", Signal::max_sm_clock},
    {"clocks.current.memory clocks.mem mem.clock", Signal::memory_clock},
    {"pcie.link.gen.current pcie.link.gen.gpucurrent", Signal::pcie_gen},
    {"pcie.link.width.current", Signal::pcie_width},
    {"pcie.link.gen.max", Signal::pcie_max_gen},
    {"pcie.link.width.max", Signal::pcie_max_width},
    {"pstate", Signal::pstate},
    {"temperature.gpu.tlimit", Signal::temp_margin},
    {"ecc.errors.uncorrected.volatile.total", Signal::ecc_dbe_volatile},
    {"ecc.errors.uncorrected.aggregate.sram.thresholdexceeded", Signal::sram_limit_exceeded},
    {"retired.pages.single.bit.ecc.count retired.pages.sbe", Signal::retired_sbe},
    {"retired.pages.double.bit.count retired.pages.dbe", Signal::retired_dbe},
    {"retired.pages.pending", Signal::retired_pending},
    {"remapped.rows.pending", Signal::remap_pending},
    {"remapped.rows.failure", Signal::remap_failed},
    {"gpu.recovery.action", Signal::recovery_action},
    {"fabric.state", Signal::fabric_ready},
});

// In the order of their bits.
constexpr auto kEvents = std::to_array<std::string_view>({"gpu.idle", "applications.clocks.setting", "sw.power.cap",
                                                          "hw.slowdown", "sync.boost", "sw.thermal.slowdown",
                                                          "hw.thermal.slowdown", "hw.power.brake.slowdown"});

SmiColumn column_named(std::string_view heading) {
  static const Pattern unit(
      R"((?:\s*[\[(](?:%|mib|mb|w|c|mhz)[\])]|\.?%|\.(?:pct|percent|mib|mb|w|watts|c|celsius|mhz))$)");
  static const Pattern event(R"(^clocks\.(?:throttle|event)\.reasons\.(.*))");
  std::string name = lower_case(heading);
  std::ranges::replace(name, '_', '.');
  name.resize(name.size() - unit.find(name)[0].size());
  std::ranges::replace(name, ' ', '.');
  for (const auto& [names, role] : kLabels) {
    if (is_one_of(name, names)) {
      return {role};
    }
  }
  for (const auto& [names, signal] : kReadings) {
    if (is_one_of(name, names)) {
      return {.role = SmiRole::reading, .signal = signal, .is_renamed = !heading.starts_with(cut(names, " ").first)};
    }
  }
  const std::string_view reason = event.find(name)[1];
  if (const auto* found = std::ranges::find(kEvents, reason); found != kEvents.end()) {
    return {.role = SmiRole::event, .bit = 1U << static_cast<unsigned>(found - kEvents.begin())};
  }
  if (reason == "active") {
    return {SmiRole::event_mask};
  }
  return {SmiRole::other};
}

SmiRole role_of_text(std::string_view cell) {
  static const Pattern model("^(?:NVIDIA|Tesla|GeForce|Quadro|GRID|TITAN|[AH]100)");
  if (cell.starts_with("GPU-")) {
    return SmiRole::uuid;
  }
  if (cell.starts_with("0x") && cell.size() == 18) {
    return SmiRole::event_mask;
  }
  if (std::string_view rest = cell; consume_stamp(rest) && rest.empty()) {
    return SmiRole::time;
  }
  if (PciAddress::parse(cell)) {
    return SmiRole::pci;
  }
  if (model.find(cell)) {
    return SmiRole::model;
  }
  return SmiRole::other;
}

// The numbers of one column.
struct ColumnNumbers {
  size_t position = 0;
  std::string_view unit;
  double least = kUnknown;
  double most = kUnknown;
  std::vector<double> numbers;  // one for each row

  [[nodiscard]] bool constant() const { return least == most; }
};

ColumnNumbers numbers_of_column(const std::vector<Cells>& rows, size_t position) {
  ColumnNumbers column_numbers{position};
  for (const Cells& row : rows) {
    const auto quantity = parse_quantity(row[position]);
    double& number = column_numbers.numbers.emplace_back(kUnknown);
    if (quantity) {
      number = quantity->number;
      if (column_numbers.unit.empty()) {
        column_numbers.unit = quantity->unit;
      }
      column_numbers.least = std::fmin(column_numbers.least, quantity->number);
      column_numbers.most = std::fmax(column_numbers.most, quantity->number);
    }
  }
  return column_numbers;
}

// Of two columns of memory, says whether the first is the used and the second the free one. Used memory grows with the
// GPU's load, and is the smaller on an idle GPU. If neither shows, we assume that it comes first.
bool first_is_used(const ColumnNumbers& first, const ColumnNumbers& second, const std::vector<ColumnNumbers>& shares) {
  if (shares.empty()) {
    return true;
  }
  const ColumnNumbers& load = shares.front();
  const auto memory_at = [&](double share) {
    const auto row = static_cast<size_t>(std::ranges::find(load.numbers, share) - load.numbers.begin());
    return first.numbers[std::min(row, first.numbers.size() - 1)];
  };
  const double growth = memory_at(load.most) - memory_at(load.least);
  if (growth != 0) {
    return growth > 0;
  }
  return load.most > 0 || first.least <= second.least;
}

// `sizes` are the columns in MiB, and `shares` those in percent.
void guess_memory(std::vector<ColumnNumbers> sizes, const std::vector<ColumnNumbers>& shares, SmiColumns& columns) {
  const auto assign = [&](const ColumnNumbers& column_numbers, Signal signal) {
    columns[column_numbers.position] = {SmiRole::reading, signal};
  };
  const auto largest = std::ranges::max_element(sizes, {}, &ColumnNumbers::most);
  if (sizes.size() > 1 && (largest->constant() || sizes.size() > 2)) {
    // Of two sizes that never change, the larger could as well be the free memory.
    if (sizes.size() > 2 || !std::ranges::all_of(sizes, &ColumnNumbers::constant)) {
      assign(*largest, Signal::fb_total);
    }
    sizes.erase(largest);
  }
  if (sizes.size() == 1) {
    assign(sizes[0], Signal::fb_used);
  } else if (sizes.size() == 2) {
    if (!first_is_used(sizes[0], sizes[1], shares)) {
      std::swap(sizes[0], sizes[1]);
    }
    assign(sizes[0], Signal::fb_used);
    assign(sizes[1], Signal::fb_free);
  }
}

}  // namespace

SmiColumns columns_by_heading(const Cells& headings) {
  SmiColumns columns;
  bool recognised = false;
  for (const std::string_view heading : headings) {
    const SmiColumn column = column_named(heading);
    const bool measures = column.role >= SmiRole::reading;
    // Names such as "power" alone could be of anything.
    recognised = recognised || (measures && contains(heading, ".")) ||
                 (column.role == SmiRole::reading && column.signal == Signal::gpu_util);
    columns.push_back(column);
  }
  if (recognised) {
    return columns;
  }
  return SmiColumns();
}

double number_of_word(Signal signal, std::string_view cell) {
  // As Xid 154 numbers them.
  constexpr auto kActions =
      std::to_array<std::string_view>({"None", "Reset", "Reboot", "Drain P2P", "Drain and Reset"});
  if (signal == Signal::recovery_action) {
    if (cell.starts_with("GPU ") || cell.starts_with("Node ")) {
      cell = cut(cell, " ").second;
    }
    const auto* action = std::ranges::find(kActions, cell);
    if (action == kActions.end()) {
      return kUnknown;
    }
    return static_cast<double>(action - kActions.begin());
  }
  if (signal == Signal::pstate && cell.starts_with('P')) {
    return parse_number<double>(cell.substr(1)).value_or(kUnknown);
  }
  if (signal == Signal::temp_margin) {  // below 0 past the limit
    return parse_number<double>(cell).value_or(kUnknown);
  }
  if (cell == "Yes" || cell == "Completed") {
    return 1;
  }
  if (cell == "No" || cell == "In Progress" || cell == "Not Started") {
    return 0;
  }
  return kUnknown;
}

SmiColumns columns_by_unit(const std::vector<Cells>& rows) {
  SmiColumns columns(rows.front().size());
  std::map<std::string_view, std::vector<ColumnNumbers>> by_unit;
  for (size_t i = 0; i < columns.size(); ++i) {
    columns[i].role = role_of_text(rows.front()[i]);
    if (ColumnNumbers column_numbers = numbers_of_column(rows, i);
        columns[i].role == SmiRole::other && is_known(column_numbers.least)) {
      by_unit[column_numbers.unit].push_back(std::move(column_numbers));
    }
  }
  // Does nothing if the column already has a meaning, or another column has this one.
  const auto assign_once = [&](const ColumnNumbers& column_numbers, SmiColumn column) {
    const bool taken = std::ranges::any_of(
        columns, [&](const SmiColumn& other) { return other.role == column.role && other.signal == column.signal; });
    if (!taken && columns[column_numbers.position].role == SmiRole::other) {
      columns[column_numbers.position] = column;
    }
  };
  for (const ColumnNumbers& share : by_unit["%"]) {
    assign_once(share, {SmiRole::reading, Signal::gpu_util});
    assign_once(share, {SmiRole::reading, Signal::memory_util});
  }
  for (const ColumnNumbers& watts : by_unit["W"]) {
    const bool is_limit = by_unit["W"].size() > 1 && watts.constant() && watts.most == std::floor(watts.most);
    const Signal signal = is_limit ? Signal::power_limit : Signal::power;
    assign_once(watts, {SmiRole::reading, signal});
  }
  for (const ColumnNumbers& clock : by_unit["MHz"]) {
    constexpr double kFastestSm = 3500;
    const Signal signal = clock.most > kFastestSm ? Signal::memory_clock : Signal::sm_clock;
    assign_once(clock, {SmiRole::reading, signal});
  }
  guess_memory(by_unit["MiB"], by_unit["%"], columns);
  // With nounits, a bare number could be anything.
  if (std::ranges::any_of(columns, [](const SmiColumn& column) { return column.role == SmiRole::reading; })) {
    for (const ColumnNumbers& bare : by_unit[""]) {
      if (bare.least > 16 && bare.most <= 110) {
        assign_once(bare, {SmiRole::reading, Signal::gpu_temp});
      } else if (bare.most < 64 && (bare.position < 2 || bare.least == 0)) {
        assign_once(bare, {SmiRole::index});
      }
    }
  }
  return columns;
}

std::string describe_readings(const SmiColumns& columns) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < columns.size(); ++i) {
    for (const auto& [names, signal] : kReadings) {
      if (columns[i].role == SmiRole::reading && columns[i].signal == signal) {
        parts.push_back(std::to_string(i + 1) + " " + std::string(cut(names, " ").first));
      }
    }
  }
  return join(parts, ", ");
}

}  // namespace gpusleuth::series
