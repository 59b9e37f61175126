#include "formats/paste/gpu/smi_keys.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth::paste {
namespace {

using enum SmiKey::Use;
constexpr std::string_view kReasons = "Clocks Event Reasons|Clocks Throttle Reasons";
constexpr std::string_view kPower = "Power Readings|GPU Power Readings";
constexpr std::string_view kRouteUnhealthy = "Route Unhealthy";
constexpr std::string_view kMisconfigured = "Incorrect Configuration";

// clang-format off
constexpr auto kSmiKeys = std::to_array<SmiKey>({
    {"", "Product Name", "product_name"},
    {"", "GPU UUID", "uuid"},
    {"", "Serial Number", "serial"},
    {"", "VBIOS Version", "vbios_version"},
    {"", "Virtualization Mode", "gpu_virtualization_mode/virtualization_mode"},
    {"", "Replays Since Reset", "pci/replay_counter"},
    {"", "GPU Recovery Action", "gpu_recovery_action"},
    {"Fabric", "State", "fabric/state"},
    {"Fabric", "Status", "fabric/status"},
    {"Health", "Summary|Bandwidth", "fabric/health/summary fabric/health/bandwidth", fabric_health},
    {"", "Route Recovery in progress|Access Timeout Recovery", "fabric/health/route_recovery_in_progress fabric/health/access_timeout_recovery", fabric_health},
    {"", kRouteUnhealthy, "fabric/health/route_unhealthy", fabric_health},
    {"", kMisconfigured, "fabric/health/incorrect_configuration", fabric_health},
    {"", "Reset Required|Drain and Reset Recommended", "gpu_reset_status/reset_required gpu_reset_status/drain_and_reset_recommended", detail, {}, GpuDetail::recovery_action},
    {"", "GPU C2C Mode", "c2c_mode", detail, {}, GpuDetail::c2c},
    {"MIG Mode", "Current", "mig_mode/current_mig", set, Field::mig_mode},
    {"ECC Mode|Ecc Mode", "Current", "ecc_mode/current_ecc", set, Field::ecc_enabled},
    {"PCIe Generation", "Max", "pci/pci_gpu_link_info/pcie_gen/max_link_gen", set, Field::pcie_max_gen},
    {"PCIe Generation", "Current", "pci/pci_gpu_link_info/pcie_gen/current_link_gen", set, Field::pcie_gen},
    {"PCIe Generation", "Host Max", "pci/pci_gpu_link_info/pcie_gen/max_host_link_gen", detail, {}, GpuDetail::host_max_gen},
    {"Link Width", "Max", "pci/pci_gpu_link_info/link_widths/max_link_width", set, Field::pcie_max_width},
    {"Link Width", "Current", "pci/pci_gpu_link_info/link_widths/current_link_width", set, Field::pcie_width},
    {"", "Performance State", "performance_state", set, Field::pstate},
    {kReasons, "Applications Clocks Setting", "*applications_clocks_setting", clock_event, {}, {}, 1},
    {"", "SW Power Cap", "*sw_power_cap", clock_event, {}, {}, 2},
    {"", "HW Slowdown", "*hw_slowdown", clock_event, {}, {}, 3},
    {"", "SW Thermal Slowdown", "*sw_thermal_slowdown", clock_event, {}, {}, 5},
    {"", "HW Thermal Slowdown", "*hw_thermal_slowdown", clock_event, {}, {}, 6},
    {"", "HW Power Brake Slowdown", "*hw_power_brake_slowdown", clock_event, {}, {}, 7},
    {"FB Memory Usage", "Total", "fb_memory_usage/total", set, Field::fb_total},
    {"FB Memory Usage", "Used", "fb_memory_usage/used", set, Field::fb_used},
    {"Utilization", "Gpu|GPU", "utilization/gpu_util", set, Field::gpu_util},
    {"Volatile", "SRAM Correctable|DRAM Correctable", "ecc_errors/volatile/sram_correctable ecc_errors/volatile/dram_correctable", sum, Field::ecc_sbe_volatile},
    {"Volatile", "SRAM Uncorrectable|SRAM Uncorrectable Parity|SRAM Uncorrectable SEC-DED|DRAM Uncorrectable", "ecc_errors/volatile/sram_uncorrectable ecc_errors/volatile/sram_uncorrectable_parity ecc_errors/volatile/sram_uncorrectable_secded ecc_errors/volatile/dram_uncorrectable", sum, Field::ecc_dbe_volatile},
    {"Aggregate", "SRAM Correctable|DRAM Correctable", "ecc_errors/aggregate/sram_correctable ecc_errors/aggregate/dram_correctable", sum, Field::ecc_sbe_aggregate},
    {"Aggregate", "SRAM Uncorrectable|SRAM Uncorrectable Parity|SRAM Uncorrectable SEC-DED|DRAM Uncorrectable", "ecc_errors/aggregate/sram_uncorrectable ecc_errors/aggregate/sram_uncorrectable_parity ecc_errors/aggregate/sram_uncorrectable_secded ecc_errors/aggregate/dram_uncorrectable", sum, Field::ecc_dbe_aggregate},
    {"Volatile Single Bit", "Total", "ecc_errors/volatile/single_bit/total", set, Field::ecc_sbe_volatile},
    {"Volatile Double Bit", "Total", "ecc_errors/volatile/double_bit/total", set, Field::ecc_dbe_volatile},
    {"Aggregate Single Bit", "Total", "ecc_errors/aggregate/single_bit/total", set, Field::ecc_sbe_aggregate},
    {"Aggregate Double Bit", "Total", "ecc_errors/aggregate/double_bit/total", set, Field::ecc_dbe_aggregate},
    {"", "SRAM Threshold Exceeded", "ecc_errors/aggregate/sram_threshold_exceeded", detail, {}, GpuDetail::sram_threshold_exceeded},
    {"", "Pending Page Blacklist", "retired_pages/pending_blacklist retired_pages/pending_retirement", flag, Field::retired_pending},
    {"Retired Pages", "Pending", "", flag, Field::retired_pending},
    {"Retired Pages", "Single Bit ECC", "retired_pages/multiple_single_bit_retirement/retired_count", set, Field::retired_sbe},
    {"Retired Pages", "Double Bit ECC", "retired_pages/double_bit_retirement/retired_count", set, Field::retired_dbe},
    {"Remapped Rows", "Correctable Error", "remapped_rows/remapped_row_corr", set, Field::remapped_correctable},
    {"Remapped Rows", "Uncorrectable Error", "remapped_rows/remapped_row_unc", set, Field::remapped_uncorrectable},
    {"Remapped Rows", "Pending", "remapped_rows/remapped_row_pending", flag, Field::remap_pending},
    {"", "Channel Repair Pending|TPC Repair Pending", "ecc_errors/channel_repair_pending ecc_errors/tpc_repair_pending", flag, Field::remap_pending},
    {"", "Remapping Failure Occurred", "remapped_rows/remapped_row_failure", flag, Field::remap_failed},
    {"", "Unrepairable Memory", "ecc_errors/unrepairable_memory", detail, {}, GpuDetail::memory_unrepairable},
    {"", "GPU Current Temp", "temperature/gpu_temp", set, Field::gpu_temp},
    {"", "GPU T.Limit Temp", "temperature/gpu_temp_tlimit", detail, {}, GpuDetail::temp_margin},
    {"", "GPU Shutdown Temp", "temperature/gpu_temp_max_threshold", set, Field::shutdown_temp},
    {"", "GPU Slowdown Temp", "temperature/gpu_temp_slow_threshold", set, Field::slowdown_temp},
    {"", "GPU Max Operating Temp", "temperature/gpu_temp_max_gpu_threshold", set, Field::gpu_max_temp},
    {"", "Memory Current Temp", "temperature/memory_temp", set, Field::memory_temp},
    {"", "Memory Max Operating Temp", "temperature/gpu_temp_max_mem_threshold", set, Field::memory_max_temp},
    {kPower, "Power Draw|Average Power Draw", "power_readings/power_draw gpu_power_readings/power_draw gpu_power_readings/average_power_draw", set, Field::power},
    {kPower, "Enforced Power Limit|Current Power Limit", "power_readings/enforced_power_limit gpu_power_readings/current_power_limit", set, Field::power_limit},
    {"Clocks", "SM", "clocks/sm_clock", set, Field::sm_clock},
    {"Max Clocks", "SM", "max_clocks/sm_clock", set, Field::max_sm_clock},
});
// clang-format on

bool is_among(std::string_view word, std::string_view alternatives) {
  return contains(alternatives, word) && std::ranges::count(split(alternatives, '|'), word) > 0;
}

std::optional<double> to_number(std::string_view value) {
  if (is_among(value, "Yes|Active|Enabled")) {
    return 1;
  }
  if (is_among(value, "No|Not Active|Disabled")) {
    return 0;
  }
  // A performance state, such as P0.
  if (value.starts_with('P')) {
    value.remove_prefix(1);
  }
  return leading_number(value);
}

// One item gives "Unknown Error" on some sound GPUs; their temperature never does.
void apply_failure(const SmiKey& key, std::string_view value, const Evidence& from, GpuFacts& gpu) {
  const bool is_temperature = key.use == set && key.field == Field::gpu_temp;
  if (gpu.trouble || (value == "Unknown Error" && !is_temperature)) {
    return;
  }
  if (contains(value, "lost")) {
    gpu.trouble = {GpuState::lost, from};
  } else if (contains(value, "reset")) {
    gpu.trouble = {GpuState::reset_required, from};
  } else {
    gpu.trouble = {GpuState::failing, from};
  }
}

// Returns 0 for healthy, 1 for degraded and 2 for unhealthy. A recovery in progress costs bandwidth, and may pass.
std::optional<double> to_fabric_health(std::string_view key, std::string_view value) {
  if (is_among(value, "Healthy|Full|False|None")) {
    return 0;
  }
  if (is_among(value, "Limited Capacity|Degraded|True")) {
    if (key == kRouteUnhealthy) {
      return 2;
    }
    return 1;
  }
  const bool is_unread = value.empty() || contains_any(value, "N/A|Not Supported|Permissions|deprecated");
  if (value == "Unhealthy" || (key == kMisconfigured && !is_unread)) {
    return 2.0;
  }
  return std::nullopt;
}

void apply_special(std::string_view key, std::string_view value, const Evidence& from, GpuFacts& gpu, Facts& facts) {
  if (key == "Product Name") {
    gpu.model = value;
  } else if (key == "GPU UUID") {
    gpu.uuid = value;
  } else if (key == "Serial Number") {
    gpu.serial = value;
  } else if (key == "VBIOS Version") {
    gpu.firmware = value;
  } else if (key == "Virtualization Mode") {
    facts.virtual_machine = facts.virtual_machine || value == "Pass-Through" || value == "VGPU";
  } else if (key == "Replays Since Reset") {
    if (const auto count = leading_number(value)) {
      merge_count(gpu.errors, {ErrorCount::Kind::pcie_replay, "PCIe replays", *count, from});
    }
  } else if (key == "GPU Recovery Action") {
    constexpr std::array<std::string_view, 5> kActions{"None", "Reset", "Reboot", "Drain P2P", "Drain and Reset"};
    const auto* action = std::ranges::find_if(kActions, [&](std::string_view name) {
      return value == name || (value.starts_with("GPU ") && contains(value, name)) ||
             value == fmt::format("Node {}", name);
    });
    if (action != kActions.end()) {
      gpu.set(GpuDetail::recovery_action, static_cast<double>(action - kActions.begin()), from);
    }
  } else if (value != "Not Supported" && gpu.get(GpuDetail::fabric_ready) != 0) {
    // The fabric's State and Status, which must both be good.
    gpu.set(GpuDetail::fabric_ready, static_cast<double>(value == "Completed" || value == "Success"), from);
  }
}

// For an item that shares its field with others. The field's evidence is the last item that was not zero.
void accumulate_item(const SmiKey& key, double number, const Evidence& from, GpuFacts& gpu) {
  const Field field = key.use == clock_event ? Field::clock_events : key.field;
  const std::optional<double> before = gpu.get(field);
  if (number <= 0 && before) {
    return;
  }
  if (key.use == sum) {
    gpu.set(field, before.value_or(0) + number, from);
    return;
  }
  auto bits = static_cast<unsigned>(before.value_or(0));
  if (number > 0) {
    bits |= 1U << key.bit;
  }
  gpu.set(field, bits, from);
}

}  // namespace

std::span<const SmiKey> smi_keys() { return kSmiKeys; }

const SmiKey* find_smi_key(std::string_view heading, std::string_view key) {
  const auto* found = std::ranges::find_if(kSmiKeys, [&](const SmiKey& known) {
    return is_among(key, known.keys) && (known.headings.empty() || is_among(heading, known.headings));
  });
  if (found == kSmiKeys.end()) {
    return nullptr;
  }
  return found;
}

void apply_smi_value(const SmiKey& key, std::string_view value, const Evidence& from, GpuFacts& gpu, Facts& facts) {
  if (contains_any(value, "GPU is lost|requires reset") || value == "Unknown Error") {
    apply_failure(key, value, from, gpu);
    return;
  }
  if (key.use == special) {
    if (value != "N/A" && !value.empty()) {
      apply_special(key.keys, value, from, gpu, facts);
    }
    return;
  }
  if (key.use == fabric_health) {
    if (const auto health = to_fabric_health(key.keys, value); health > gpu.get(GpuDetail::fabric_health)) {
      gpu.set(GpuDetail::fabric_health, health, from);
    }
    return;
  }
  const auto number = to_number(value);
  // The names of the reasons come again as counters, in microseconds.
  if (!number || (key.use == clock_event && !value.ends_with("Active"))) {
    return;
  }
  if (key.use == set) {
    gpu.set(key.field, number, from);
  } else if (key.use == detail) {
    if (*number != 0 || !gpu.get(key.detail) || key.detail == GpuDetail::temp_margin) {
      gpu.set(key.detail, number, from);
    }
  } else {
    accumulate_item(key, *number, from, gpu);
  }
}

void add_smi_gpus(std::vector<GpuFacts> gpus, std::optional<double> attached, Facts& facts) {
  const bool complete = attached == static_cast<double>(gpus.size());
  unsigned index = 0;
  for (GpuFacts& gpu : gpus) {
    if (complete) {
      gpu.index = index++;
    }
    facts.add(std::move(gpu));
  }
}

}  // namespace gpusleuth::paste
