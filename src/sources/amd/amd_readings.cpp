#include "sources/amd/amd_readings.hpp"

#include <algorithm>
#include <map>

#include "formats/system/key_values.hpp"
#include "model/hardware/pcie_link.hpp"

namespace gpusleuth {
namespace {

using Item = GpuMetrics::Item;

// For GPUs whose product_name is missing or empty, as on virtual functions and APUs.
constexpr auto kModels = std::to_array<std::pair<unsigned, std::string_view>>({
    {0x738c, "AMD Instinct MI100"},
    {0x7408, "AMD Instinct MI250X"},
    {0x740c, "AMD Instinct MI250"},
    {0x740f, "AMD Instinct MI210"},
    {0x74a0, "AMD Instinct MI300A"},
    {0x74a1, "AMD Instinct MI300X"},
    {0x74b5, "AMD Instinct MI300X VF"},
});

std::string model_name(unsigned device_id, const std::string& architecture) {
  const auto* known = std::ranges::find(kModels, device_id, [](const auto& model) { return model.first; });
  if (known != kModels.end()) {
    return std::string(known->second);
  }
  if (architecture.empty()) {
    return fmt::format("AMD GPU [1002:{:04x}]", device_id);
  }
  return fmt::format("AMD {} [1002:{:04x}]", architecture, device_id);
}

// The driver writes 0 for what a GPU does not measure: the power of an MI250's second die, a Radeon's energy.
std::optional<double> positive(std::optional<double> value) {
  if (value > 0) {
    return value;
  }
  return std::nullopt;
}

// The table has all bits set for what a GPU does not measure.
std::optional<double> at_most(double highest, std::optional<double> value) {
  if (value <= highest) {
    return value;
  }
  return std::nullopt;
}

template <class Fallback>
std::optional<double> or_else(std::optional<double> value, Fallback fallback) {
  if (value) {
    return value;
  }
  return fallback();
}

std::optional<double> link_generation(AmdFiles& files, std::string_view name) {
  return pcie_generation(parse_number<double>(cut(files.text(name), " ").first));
}

}  // namespace

GpuIdentity read_amd_identity(const Folder& root, const AmdCard& card, AmdFiles& files) {
  KfdNode node;
  if (!card.partitions.empty()) {
    node = card.partitions.front().node;
  }
  const std::string uevent = files.text("uevent");
  const auto device_id =
      parse_number<unsigned>(cut(find_value(uevent, "PCI_ID").value_or(""), ":").second, 16).value_or(node.device_id);
  const auto unique_id = parse_number<uint64_t>(files.text("unique_id"), 16).value_or(node.unique_id);
  const auto hive = parse_number<uint64_t>(files.text("xgmi_hive_info/xgmi_hive_id")).value_or(node.hive_id);
  const std::string product = files.text("product_name");

  GpuIdentity identity{Vendor::amd};
  identity.set_address(card.pci);
  if (unique_id != 0) {
    identity[Attribute::uuid] = amd_uuid(unique_id, device_id);
  } else {
    identity[Attribute::uuid] = "amdgpu-" + card.pci.kernel_form();
  }
  identity[Attribute::model] = product;
  if (product.empty()) {
    identity[Attribute::model] = model_name(device_id, node.architecture);
  }
  identity[Attribute::architecture] = node.architecture;
  identity[Attribute::serial] = files.text("serial_number");
  identity[Attribute::vbios_version] = files.text("vbios_version");
  if (hive != 0) {
    identity[Attribute::xgmi_hive] = fmt::format("{:x}", hive);
  }
  identity[Attribute::driver_version] = root.text("sys/module/amdgpu/version");
  if (identity[Attribute::driver_version].empty()) {
    // The driver that comes with the kernel has no version of its own.
    identity[Attribute::driver_version] = root.text("proc/sys/kernel/osrelease");
  }
  return identity;
}

void read_amd_sensors(const GpuMetrics& table, AmdFiles& files, GpuData& data) {
  const auto temperature = [&](Item item, std::string_view file) {
    return at_most(200, or_else(positive(table.first(item)), [&] { return positive(files.sensor(file, 1000)); }));
  };
  const auto activity = [&](Item item, std::string_view file) {
    return or_else(at_most(100, table.first(item)), [&] { return at_most(100, files.number(file)); });
  };
  const auto clock = [&](Item item, std::string_view sensor, std::string_view levels) {
    return or_else(or_else(table.first(item), [&] { return files.sensor(sensor, 1e6); }),
                   [&] { return parse_dpm_clocks(files.text(levels)).current; });
  };
  const auto edge = temperature(Item::edge_temp, "temp1_input");
  const auto junction = temperature(Item::hotspot_temp, "temp2_input");
  add(data.samples, Metric::gpu_sensor_temperature, edge, "edge");
  add(data.samples, Metric::gpu_sensor_temperature, junction, "junction");

  Readings& readings = data.readings;
  readings.set(Field::gpu_temp, or_else(edge, [&] { return junction; }));
  readings.set(Field::memory_temp, temperature(Item::memory_temp, "temp3_input"));
  readings.set(Field::gpu_util, activity(Item::gfx_activity, "gpu_busy_percent"));
  readings.set(Field::memory_util, activity(Item::memory_activity, "mem_busy_percent"));
  readings.set(Field::sm_clock, clock(Item::gfx_clock, "freq1_input", "pp_dpm_sclk"));
  readings.set(Field::memory_clock, clock(Item::memory_clock, "freq2_input", "pp_dpm_mclk"));
  readings.set(Field::energy, positive(table.first(Item::energy)), 1000.0 / 65536);
  readings.set(Field::power, or_else(or_else(positive(table.first(Item::socket_power)),
                                             [&] { return positive(files.sensor("power1_average", 1e6)); }),
                                     [&] { return positive(files.sensor("power1_input", 1e6)); }));
  readings.set(Field::pcie_replays, table.first(Item::pcie_replays));

  const GpuMetrics::Values& links = table.all(Item::xgmi_link_state);
  for (size_t link = 0; link < links.size(); ++link) {
    add(data.samples, Metric::gpu_link_active, at_most(1, links[link]), std::to_string(link));
  }
}

void read_amd_memory(AmdFiles& files, Readings& readings) {
  const auto total = positive(files.number("mem_info_vram_total"));
  const auto used = files.number("mem_info_vram_used");
  if (total && used) {
    set_memory(readings, *total, *used, std::max(*total - *used, 0.0), std::nullopt);
  }
}

void read_amd_pcie_link(const GpuMetrics& table, AmdFiles& files, Readings& readings) {
  // The table knows the link to the host. The files describe the GPU's link to a bridge on its own board.
  readings.set(Field::pcie_width, or_else(pcie_width(table.first(Item::pcie_lanes)),
                                          [&] { return pcie_width(files.number("current_link_width")); }));
  readings.set(Field::pcie_gen, or_else(pcie_generation(divided(table.first(Item::pcie_speed), 10)),
                                        [&] { return link_generation(files, "current_link_speed"); }));
}

void read_amd_errors(AmdFiles& files, std::set<std::string>& counted_blocks, GpuData& data) {
  // A driver that uses ACA shows a block under both names, with the same counts.
  std::map<std::string, std::string> blocks;
  for (const std::string& name : (files.folder() / "ras").list()) {
    if (name.ends_with("_err_count")) {
      blocks.insert_or_assign(std::string(cut(name, "_err_count").first), name);
    } else if (name.starts_with("aca_")) {
      blocks.emplace(name.substr(4), name);
    }
  }
  double corrected = 0;
  double uncorrected = 0;
  bool complete = true;
  for (const auto& [block, name] : blocks) {
    const std::string text = files.text("ras/" + name);
    const auto correctable = find_number(text, "ce");
    const auto uncorrectable = find_number(text, "ue");
    add(data.samples, Metric::gpu_ras_errors, correctable, block, "correctable");
    add(data.samples, Metric::gpu_ras_errors, uncorrectable, block, "uncorrectable");
    add(data.samples, Metric::gpu_ras_errors, find_number(text, "de"), block, "deferred");
    if (correctable && uncorrectable) {
      corrected += *correctable;
      uncorrected += *uncorrectable;
      counted_blocks.insert(block);
    } else if (counted_blocks.contains(block) || contains(text, "inaccessible")) {
      complete = false;
    }
  }
  // A sum that lacks a block would fall, and then rise as if by new errors.
  if (complete && !counted_blocks.empty() && !blocks.empty()) {
    data.readings.set(Field::ecc_sbe_volatile, corrected);
    data.readings.set(Field::ecc_dbe_volatile, uncorrected);
  }

  if (const auto list = files.bytes("ras/gpu_vram_bad_pages")) {
    const BadPages pages = parse_bad_pages(*list);
    add(data.samples, Metric::gpu_bad_pages, pages.retired, "retired");
    add(data.samples, Metric::gpu_bad_pages, pages.pending, "pending");
    add(data.samples, Metric::gpu_bad_pages, pages.failed, "failed");
    data.readings.set(Field::retired_dbe, pages.retired);
    data.readings.set(Field::retired_pending, pages.pending);
  }
  data.readings.set(Field::pcie_replays, files.number("pcie_replay_count"));
}

void read_amd_limits(AmdFiles& files, Readings& readings) {
  const auto cap = positive(files.sensor("power1_cap", 1e6));
  readings.set(Field::power_limit, cap);
  readings.set(Field::power_limit_enforced, cap);
  readings.set(Field::power_limit_default, positive(files.sensor("power1_cap_default", 1e6)));
  readings.set(Field::power_limit_max, positive(files.sensor("power1_cap_max", 1e6)));
  if (cap) {
    readings.set(Field::power_limit_min, files.sensor("power1_cap_min", 1e6));
  }

  // Of the sensor that Field::gpu_temp shows.
  const std::string sensor = positive(files.sensor("temp1_input", 1)) ? "temp1" : "temp2";
  readings.set(Field::slowdown_temp, positive(files.sensor(sensor + "_crit", 1000)));
  readings.set(Field::shutdown_temp, positive(files.sensor(sensor + "_emergency", 1000)));
  readings.set(Field::memory_max_temp, positive(files.sensor("temp3_crit", 1000)));
  readings.set(Field::fan_speed, files.sensor("pwm1", 2.55));

  readings.set(Field::max_sm_clock, parse_dpm_clocks(files.text("pp_dpm_sclk")).highest);
  readings.set(Field::max_memory_clock, parse_dpm_clocks(files.text("pp_dpm_mclk")).highest);
  readings.set(Field::pcie_max_width, pcie_width(files.number("max_link_width")));
  readings.set(Field::pcie_max_gen, link_generation(files, "max_link_speed"));
}

std::optional<std::vector<GpuProcess>> read_amd_processes(const Folder& root, const AmdCard& card, bool partitioned) {
  const Folder folder = root / "sys/class/kfd/kfd/proc";
  if (card.partitions.empty() || !folder.exists()) {
    return std::nullopt;
  }
  std::vector<GpuProcess> processes;
  for (const std::string& name : folder.list()) {
    const auto pid = parse_number<uint32_t>(name);
    for (const AmdPartition& partition : card.partitions) {
      note_driver_call();
      // A process has this file for every GPU that it can see, used or not.
      const auto bytes = positive(folder.number(fmt::format("{}/vram_{}", name, partition.kfd_id)));
      if (pid && bytes) {
        processes.push_back({*pid, std::nullopt, bytes});
        if (partitioned) {
          processes.back().instance = partition.id;
        }
      }
    }
  }
  return processes;
}

}  // namespace gpusleuth
