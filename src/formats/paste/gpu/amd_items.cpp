#include "formats/paste/gpu/amd_items.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/hardware/pcie_link.hpp"

namespace gpusleuth::paste {
namespace {

struct Item {
  std::string_view heading;  // empty for any
  std::string_view key;
  Field field;
  double factor = 1;  // from the tool's unit to the field's
};

constexpr double kPerMib = 1 / kBytesPerMib;

constexpr auto kRocmItems = std::to_array<Item>({
    {"", "Temperature (Sensor edge) (C)", Field::gpu_temp},
    {"", "Temperature (Sensor memory) (C)", Field::memory_temp},
    {"", "Average Graphics Package Power (W)", Field::power},
    {"", "Current Socket Graphics Package Power (W)", Field::power},
    {"", "Max Graphics Package Power (W)", Field::power_limit},
    {"", "GPU use (%)", Field::gpu_util},
    {"", "VRAM Total Memory (B)", Field::fb_total, kPerMib},
    {"", "VRAM Total Used Memory (B)", Field::fb_used, kPerMib},
    {"", "Energy counter", Field::energy, 1000.0 / 65536},
});

// With the columns of `monitor`, under their old names and their new.
constexpr auto kAmdItems = std::to_array<Item>({
    {"", "GFX_ACTIVITY", Field::gpu_util},
    {"", "GFX_UTIL", Field::gpu_util},
    {"", "GFX%", Field::gpu_util},
    {"", "SOCKET_POWER", Field::power},
    {"MONITOR", "POWER", Field::power},
    {"", "PWR_CAP", Field::power_limit},
    {"", "POWER_CAP", Field::power_limit},
    {"", "EDGE", Field::gpu_temp},
    {"TEMPERATURE", "MEM", Field::memory_temp},
    {"", "MEM_TEMP", Field::memory_temp},
    {"", "MEM_T", Field::memory_temp},
    {"GFX_0", "CLK", Field::sm_clock},
    {"GFX_0", "MAX_CLK", Field::max_sm_clock},
    {"", "GFX_CLOCK", Field::sm_clock},
    {"", "GFX_CLK", Field::sm_clock},
    {"", "TOTAL_VRAM", Field::fb_total},
    {"", "VRAM_TOTAL", Field::fb_total},
    {"", "USED_VRAM", Field::fb_used},
    {"", "VRAM_USED", Field::fb_used},
    {"PCIE", "WIDTH", Field::pcie_width},
    {"", "MAX_PCIE_WIDTH", Field::pcie_max_width},
    {"", "TOTAL_CORRECTABLE_COUNT", Field::ecc_sbe_volatile},
    {"", "SINGLE_ECC", Field::ecc_sbe_volatile},
    {"", "TOTAL_UNCORRECTABLE_COUNT", Field::ecc_dbe_volatile},
    {"", "DOUBLE_ECC", Field::ecc_dbe_volatile},
    {"", "SLOWDOWN_VRAM_TEMPERATURE", Field::memory_max_temp},
});

bool apply_listed_item(std::span<const Item> items, std::string_view heading, std::string_view key,
                       std::string_view value, const Evidence& from, GpuFacts& gpu) {
  const auto item = std::ranges::find_if(items, [&](const Item& known) {
    return known.key == key && (known.heading.empty() || known.heading == heading);
  });
  if (item != items.end()) {
    double factor = item->factor;
    if (value.ends_with(" GB")) {
      factor *= 1024;
    }
    gpu.set(item->field, scaled(leading_number(value), factor), from);
  }
  return item != items.end();
}

// Returns an empty text where the tool has no value.
std::string_view identifier_in(std::string_view value) {
  if (value == "N/A") {
    return {};
  }
  return value;
}

void add_error_count(GpuFacts& gpu, ErrorCount::Kind kind, std::string name, std::string_view value,
                     const Evidence& from) {
  if (const auto total = leading_number(value)) {
    merge_count(gpu.errors, {kind, std::move(name), *total, from});
  }
}

bool apply_ecc_block(std::string_view block, std::string_view key, std::string_view value, const Evidence& from,
                     GpuFacts& gpu) {
  const bool corrected = key == "CORRECTABLE_COUNT";
  if (!corrected && key != "UNCORRECTABLE_COUNT") {
    return false;
  }
  if (block == "XGMI_WAFL") {
    if (corrected) {
      add_error_count(gpu, ErrorCount::Kind::link_corrected, "corrected xGMI errors", value, from);
    } else {
      add_error_count(gpu, ErrorCount::Kind::link_recovery, "uncorrectable xGMI errors", value, from);
    }
    return true;
  }
  // A total may have come first, so the largest block stands in for their sum.
  const Field field = corrected ? Field::ecc_sbe_volatile : Field::ecc_dbe_volatile;
  if (leading_number(value) > gpu.get(field)) {
    gpu.set(field, leading_number(value), from);
  }
  return true;
}

// The ..._ACCUMULATED items count over the GPU's life, and say nothing of now.
bool apply_throttling(std::string_view key, std::string_view value, const Evidence& from, GpuFacts& gpu) {
  const bool status = key.ends_with("THERMAL_VIOLATION_STATUS") && (value == "ACTIVE" || value == "NOT ACTIVE");
  if (!status && !key.ends_with("THERMAL_VIOLATION_ACTIVITY")) {
    return false;
  }
  std::optional<double> share = divided(leading_number(value), 100);
  if (status) {
    share = static_cast<double>(value == "ACTIVE");
  }
  if (share > gpu.get(GpuDetail::thermal_share)) {
    gpu.set(GpuDetail::thermal_share, share, from);
  }
  return true;
}

}  // namespace

void set_junction_temperature(GpuFacts& gpu, std::optional<double> celsius, const Evidence& from) {
  gpu.set(GpuDetail::junction_temp, celsius, from);
  if (!gpu.get(Field::gpu_temp)) {
    gpu.set(Field::gpu_temp, celsius, from);
  }
}

std::string amd_model_name(std::string_view device_id) {
  constexpr auto kNames = std::to_array<std::pair<std::string_view, std::string_view>>({{"738c", "MI100"},
                                                                                        {"7408", "MI250X"},
                                                                                        {"740c", "MI250"},
                                                                                        {"740f", "MI210"},
                                                                                        {"74a0", "MI300A"},
                                                                                        {"74a1", "MI300X"},
                                                                                        {"74b5", "MI300X"}});
  const auto* found = std::ranges::find_if(kNames, [&](const auto& entry) { return device_id.ends_with(entry.first); });
  if (found == kNames.end()) {
    return "";
  }
  return fmt::format("AMD Instinct {}", found->second);
}

bool apply_rocm_smi_item(std::string_view key, std::string_view value, const Evidence& from, GpuFacts& gpu) {
  if (key == "Temperature (Sensor junction) (C)") {
    set_junction_temperature(gpu, leading_number(value), from);
  } else if (key.starts_with("sclk clock")) {
    gpu.set(Field::sm_clock, leading_number(cut(value, "(").second), from);
  } else if (key == "PCI Bus") {
    gpu.pci = PciAddress::parse(value);
  } else if (key == "Unique ID") {
    gpu.uuid = identifier_in(value);
  } else if (key == "Serial Number") {
    gpu.serial = identifier_in(value);
  } else if (lower_case(key) == "card series") {
    if (value != "N/A") {
      gpu.model = value;
    }
  } else if (key == "Device ID" || key == "GPU ID") {
    if (gpu.model.empty()) {
      gpu.model = amd_model_name(value);
    }
  } else if (key == "PCIe Replay Count") {
    add_error_count(gpu, ErrorCount::Kind::pcie_replay, "PCIe replays", value, from);
  } else {
    return apply_listed_item(kRocmItems, "", key, value, from, gpu);
  }
  return true;
}

bool apply_amd_smi_item(std::string_view heading, std::string_view key, std::string_view value, const Evidence& from,
                        GpuFacts& gpu) {
  // `static` gives the power limit the name that `metric` gives the power.
  if (key == "SOCKET_POWER" && heading == "LIMIT") {
    gpu.set(Field::power_limit, leading_number(value), from);
  } else if (is_one_of(key, "HOTSPOT GPU_TEMP GPU_T")) {
    set_junction_temperature(gpu, leading_number(value), from);
  } else if (key == "BDF") {
    gpu.pci = PciAddress::parse(value);
  } else if (key == "MARKET_NAME") {
    gpu.model = value;
  } else if (key == "ASIC_SERIAL") {
    gpu.serial = identifier_in(value);
  } else if (key == "REPLAY_COUNT" || key == "PCIE_REPLAY") {
    add_error_count(gpu, ErrorCount::Kind::pcie_replay, "PCIe replays", value, from);
  } else if (key == "MAX_PCIE_SPEED") {
    gpu.set(Field::pcie_max_gen, pcie_generation(leading_number(value)), from);
  } else if (key == "SPEED" && heading == "PCIE") {
    gpu.set(Field::pcie_gen, pcie_generation(leading_number(value)), from);
  } else if (key == "BAD_PAGE_THRESHOLD_EXCEEDED") {
    gpu.set(Field::remap_failed, static_cast<double>(lower_case(value) == "true"), from);
  } else {
    return apply_listed_item(kAmdItems, heading, key, value, from, gpu) ||
           apply_ecc_block(heading, key, value, from, gpu) || apply_throttling(key, value, from, gpu);
  }
  return true;
}

}  // namespace gpusleuth::paste
