#include "sources/nvidia/nvml_readings.hpp"

#include <algorithm>

#include "model/hardware/pcie_link.hpp"

namespace gpusleuth {
namespace {

// By nvmlBrandType_t, in DCGM's spelling.
constexpr auto kBrands = std::to_array<std::string_view>(
    {"Unknown", "Quadro", "Tesla", "NVS", "Grid", "GeForce", "Titan", "NVIDIA Virtual Applications",
     "NVIDIA Virtual PC", "NVIDIA Virtual Compute Server", "NVIDIA RTX Virtual Workstation", "NVIDIA vGaming",
     "Quadro RTX", "NVIDIA RTX", "NVIDIA", "GeForce RTX", "Titan RTX"});

std::optional<double> within(std::optional<double> value, double lowest, double highest) {
  if (value && *value >= lowest && *value <= highest) {
    return value;
  }
  return std::nullopt;
}

// A sensor that is not fitted reads 0, and one that is failing reads in the hundreds.
std::optional<double> plausible_temperature(std::optional<double> celsius) { return within(celsius, 1, 200); }

std::optional<double> watts(std::optional<double> milliwatts) { return divided(milliwatts, 1000); }

std::optional<double> gpu_temperature(NvmlQuery& query) {
  if (query.api.temperature) {
    return query.number(query.api.temperature, nvml::kSensorGpu);
  }
  nvml::Temperature answer;
  if (!query.succeeded(query.api.temperature_v(query.device, &answer))) {
    return std::nullopt;
  }
  return answer.celsius;
}

template <class Call>
std::optional<double> video_utilization(NvmlQuery& query, const Call& call) {
  unsigned percent = 0;
  unsigned period = 0;
  if (!query.succeeded(call(query.device, &percent, &period))) {
    return std::nullopt;
  }
  return within(percent, 0, 100);
}

// Drivers that lack a field id may still have the call that it replaced.
void read_errors_the_old_way(NvmlQuery& query, Readings& readings) {
  Readings old;
  const auto ecc = [&](Field field, unsigned kind, unsigned span) {
    if (!readings.has(field)) {
      old.set(field, query.number<nvml::Wide>(query.api.ecc_errors, kind, span));
    }
  };
  ecc(Field::ecc_sbe_volatile, nvml::kEccCorrected, nvml::kEccVolatile);
  ecc(Field::ecc_dbe_volatile, nvml::kEccUncorrected, nvml::kEccVolatile);
  ecc(Field::ecc_sbe_aggregate, nvml::kEccCorrected, nvml::kEccAggregate);
  ecc(Field::ecc_dbe_aggregate, nvml::kEccUncorrected, nvml::kEccAggregate);

  unsigned correctable = 0;
  unsigned uncorrectable = 0;
  unsigned pending = 0;
  unsigned failed = 0;
  if (!readings.has(Field::remap_failed) &&
      query.succeeded(query.api.remapped_rows(query.device, &correctable, &uncorrectable, &pending, &failed))) {
    old.set(Field::remapped_correctable, correctable);
    old.set(Field::remapped_uncorrectable, uncorrectable);
    old.set(Field::remap_pending, pending);
    old.set(Field::remap_failed, failed);
  }
  readings.fill_from(old);
}

std::optional<double> vgpu_license(NvmlQuery& query) {
  nvml::LicensableFeatures license{};
  if (!query.succeeded(query.api.licensable_features(query.device, &license))) {
    return std::nullopt;
  }
  for (size_t i = 0; license.supported != 0 && i < std::min<size_t>(license.count, license.features.size()); ++i) {
    if (license.features.at(i).code == nvml::kLicenseVgpu) {
      return license.features.at(i).state > 0 ? 1 : 0;
    }
  }
  if (license.supported != 0) {
    return std::nullopt;
  }
  return 0;
}

}  // namespace

void read_identity(NvmlQuery& query, GpuIdentity& identity) {
  const nvml::Api& api = query.api;
  identity[Attribute::uuid] = query.text(api.uuid, query.device);
  identity[Attribute::model] = query.text(api.name, query.device);
  identity[Attribute::serial] = query.text(api.serial, query.device);
  identity[Attribute::driver_version] = query.text(api.driver_version);
  identity[Attribute::nvml_version] = query.text(api.nvml_version);
  identity[Attribute::vbios_version] = query.text(api.vbios_version, query.device);
  identity[Attribute::inforom_oem_version] = query.text(api.inforom_version, query.device, nvml::kInforomOem);
  identity[Attribute::inforom_ecc_version] = query.text(api.inforom_version, query.device, nvml::kInforomEcc);
  identity[Attribute::inforom_power_version] = query.text(api.inforom_version, query.device, nvml::kInforomPower);
  identity[Attribute::inforom_image_version] = query.text(api.inforom_image_version, query.device);
  if (const auto brand = query.number(api.brand)) {
    identity[Attribute::brand] = kBrands.front();
    if (*brand < kBrands.size()) {
      identity[Attribute::brand] = kBrands.at(static_cast<size_t>(*brand));
    }
  }
  int major = 0;
  int minor = 0;
  if (query.succeeded(api.compute_capability(query.device, &major, &minor))) {
    identity[Attribute::architecture] = fmt::format("sm_{}{}", major, minor);
  }
  nvml::GpmSupport gpm;
  identity.profiles_itself = query.succeeded(api.gpm_support(query.device, &gpm)) && gpm.supported != 0;
}

void read_vital_signs(NvmlQuery& query, Readings& readings) {
  const nvml::Api& api = query.api;
  readings.set(Field::gpu_temp, within(gpu_temperature(query), -50, 200));
  readings.set(Field::power, watts(query.number(api.power)));
  readings.set(Field::sm_clock, query.number(api.clock, nvml::kClockSm));
  readings.set(Field::memory_clock, query.number(api.clock, nvml::kClockMemory));
  readings.set(Field::clock_events, query.number<nvml::Wide>(api.clock_events.or_older(api.throttle_reasons)));
  if (nvml::Utilization rates{}; query.succeeded(api.utilization(query.device, &rates))) {
    readings.set(Field::gpu_util, within(rates.gpu, 0, 100));
    readings.set(Field::memory_util, within(rates.memory, 0, 100));
  }
}

void read_sensors(NvmlQuery& query, Readings& readings) {
  constexpr auto kWanted = std::to_array<NvmlField>({
      {Field::memory_temp, nvml::kFieldMemoryTemp},
      {Field::power_instant, nvml::kFieldPowerInstant},
  });
  const nvml::Api& api = query.api;
  query.read_fields(kWanted, readings);
  readings.set(Field::memory_temp, plausible_temperature(readings.get(Field::memory_temp)));
  readings.set(Field::power_instant, watts(readings.get(Field::power_instant)));
  readings.set(Field::encoder_util, video_utilization(query, api.encoder_utilization));
  readings.set(Field::decoder_util, video_utilization(query, api.decoder_utilization));
  readings.set(Field::video_clock, query.number(api.clock, nvml::kClockVideo));
  readings.set(Field::pstate, within(query.number(api.pstate), 0, nvml::kSlowestPstate));
  readings.set(Field::pcie_gen, within(query.number(api.pcie_gen), 1, kPcieTransferRates.size()));
  readings.set(Field::pcie_width, pcie_width(query.number(api.pcie_width)));
}

void read_energy(NvmlQuery& query, Readings& readings) {
  readings.set(Field::energy, query.field_value(nvml::kFieldEnergy));
  if (!readings.has(Field::energy)) {
    readings.set(Field::energy, query.number<nvml::Wide>(query.api.energy));
  }
}

void read_errors(NvmlQuery& query, Readings& readings) {
  constexpr auto kWanted = std::to_array<NvmlField>({
      {Field::ecc_enabled, nvml::kFieldEccMode},
      {Field::ecc_sbe_volatile, nvml::kFieldSbeVolatile},
      {Field::ecc_dbe_volatile, nvml::kFieldDbeVolatile},
      {Field::ecc_sbe_aggregate, nvml::kFieldSbeAggregate},
      {Field::ecc_dbe_aggregate, nvml::kFieldDbeAggregate},
      {Field::remapped_correctable, nvml::kFieldRemappedCorrectable},
      {Field::remapped_uncorrectable, nvml::kFieldRemappedUncorrectable},
      {Field::remap_pending, nvml::kFieldRemapPending},
      {Field::remap_failed, nvml::kFieldRemapFailure},
  });
  query.read_fields(kWanted, readings);
  read_errors_the_old_way(query, readings);
}

bool read_retired_pages(NvmlQuery& query, Readings& readings) {
  constexpr auto kWanted = std::to_array<NvmlField>({
      {Field::retired_sbe, nvml::kFieldRetiredSbe},
      {Field::retired_dbe, nvml::kFieldRetiredDbe},
      {Field::retired_pending, nvml::kFieldRetiredPending},
  });
  query.read_fields(kWanted, readings);
  return std::ranges::any_of(kWanted, [&](const NvmlField& wanted) { return readings.has(wanted.field); });
}

void read_counters(NvmlQuery& query, Readings& readings) {
  constexpr auto kWanted = std::to_array<NvmlField>({
      {Field::power_violation, nvml::kFieldPowerViolation},
      {Field::thermal_violation, nvml::kFieldThermalViolation},
      {Field::sync_boost_violation, nvml::kFieldSyncBoostViolation},
      {Field::board_limit_violation, nvml::kFieldBoardViolation},
      {Field::low_util_violation, nvml::kFieldLowUtilViolation},
      {Field::reliability_violation, nvml::kFieldReliabilityViolation},
  });
  query.read_fields(kWanted, readings);
  readings.set(Field::pcie_replays, query.number(query.api.pcie_replays));
  readings.set(Field::fan_speed, query.number(query.api.fan_speed));
}

void read_constants(NvmlQuery& query, Readings& readings) {
  const nvml::Api& api = query.api;
  const auto threshold = [&](unsigned kind) {
    return plausible_temperature(query.number(api.temperature_threshold, kind));
  };
  readings.set(Field::shutdown_temp, threshold(nvml::kThresholdShutdown));
  readings.set(Field::slowdown_temp, threshold(nvml::kThresholdSlowdown));
  readings.set(Field::memory_max_temp, threshold(nvml::kThresholdMemoryMax));
  readings.set(Field::gpu_max_temp, threshold(nvml::kThresholdGpuMax));
  readings.set(Field::power_limit_default, watts(query.number(api.power_limit_default)));
  if (unsigned lowest = 0, highest = 0; query.succeeded(api.power_limit_range(query.device, &lowest, &highest))) {
    readings.set(Field::power_limit_min, watts(lowest));
    readings.set(Field::power_limit_max, watts(highest));
  }
  readings.set(Field::max_sm_clock, query.number(api.max_clock, nvml::kClockSm));
  readings.set(Field::max_memory_clock, query.number(api.max_clock, nvml::kClockMemory));
  readings.set(Field::minor_number, query.number(api.minor_number));
  if (int version = 0; query.succeeded(api.cuda_version(&version))) {
    readings.set(Field::cuda_driver_version, version);
  }
}

void read_limits(NvmlQuery& query, Readings& readings) {
  const nvml::Api& api = query.api;
  readings.set(Field::power_limit, watts(query.number(api.power_limit)));
  readings.set(Field::power_limit_enforced, watts(query.number(api.power_limit_enforced)));
  readings.set(Field::pcie_max_gen, within(query.number(api.pcie_max_gen), 1, kPcieTransferRates.size()));
  readings.set(Field::pcie_max_width, pcie_width(query.number(api.pcie_max_width)));
  if (nvml::Memory bar1{}; query.succeeded(api.bar1(query.device, &bar1))) {
    readings.set(Field::bar1_total, static_cast<double>(bar1.total) / kBytesPerMib);
    readings.set(Field::bar1_used, static_cast<double>(bar1.used) / kBytesPerMib);
    readings.set(Field::bar1_free, static_cast<double>(bar1.free) / kBytesPerMib);
  }
  readings.set(Field::vgpu_license, vgpu_license(query));
  if (unsigned count = 0; query.succeeded(api.count(&count))) {
    readings.set(Field::gpu_count, count);
  }
}

void read_nvlinks(NvmlQuery& query, GpuData& data) {
  // Each generation supports only its own counters.
  std::vector<NvmlField> wanted{
      {Field::nvlink_flit_crc_errors, nvml::kFieldFlitCrc},
      {Field::nvlink_data_crc_errors, nvml::kFieldDataCrc},
      {Field::nvlink_replay_errors, nvml::kFieldReplays},
      {Field::nvlink_recovery_errors, nvml::kFieldRecoveries},
      {Field::nvlink_rx_errors, nvml::kFieldRxErrors, nvml::kAllLinks},
      {Field::nvlink_integrity_errors, nvml::kFieldIntegrityErrors, nvml::kAllLinks},
      {Field::nvlink_failed_recoveries, nvml::kFieldFailedRecoveries, nvml::kAllLinks},
      {Field::nvlink_recoveries, nvml::kFieldRecoveryEvents, nvml::kAllLinks},
  };
  const size_t of_all_links = wanted.size();
  for (unsigned link = 0; link < nvml::kMostNvlinks; ++link) {
    const auto state = query.number(query.api.nvlink_state, link);
    if (state) {
      add(data.samples, Metric::gpu_link_active, *state == nvml::kEnabled ? 1 : 0, std::to_string(link));
    }
    // Hopper's counters are by link. Link 0 is asked even where no state is known.
    if (state || link == 0) {
      wanted.push_back({Field::nvlink_dl_crc_errors, nvml::kFieldDlCrc, link});
      wanted.push_back({Field::nvlink_dl_recoveries, nvml::kFieldDlRecoveries, link});
      wanted.push_back({Field::nvlink_dl_replays, nvml::kFieldDlReplays, link});
    }
  }
  // After an error we do not know which links there are to sum over.
  if (query.has_failed()) {
    wanted.resize(of_all_links);
  }
  query.read_fields(wanted, data.readings);
}

void read_pcie_traffic(NvmlQuery& query, Readings& readings) {
  readings.set(Field::pcie_tx_throughput, query.number(query.api.pcie_throughput, nvml::kPcieTx));
  readings.set(Field::pcie_rx_throughput, query.number(query.api.pcie_throughput, nvml::kPcieRx));
  readings.set(Field::pcie_tx_bytes, readings.get(Field::pcie_tx_throughput), 1024);
  readings.set(Field::pcie_rx_bytes, readings.get(Field::pcie_rx_throughput), 1024);
}

}  // namespace gpusleuth
