#pragma once

#include <array>
#include <string_view>

#include "model/hardware/gpu.hpp"

// The other names under which users know the fields.
namespace gpusleuth::dcgm_names {

// A field's name in dcgm-exporter 4.9. Its value there is the classic one times `multiplier`, divided by `divisor`.
struct Renamed {
  Field field;
  std::string_view name;
  std::string_view unit{};  // where it changed
  double multiplier = 1;
  double divisor = 1;
};

inline constexpr auto kRenamed = std::to_array<Renamed>({
    {Field::sm_clock, "DCGM_FI_DEV_SM_CLOCK_HERTZ", "Hz", 1e6},
    {Field::memory_clock, "DCGM_FI_DEV_MEMORY_CLOCK_HERTZ", "Hz", 1e6},
    {Field::memory_temp, "DCGM_FI_DEV_MEMORY_TEMP_CELSIUS"},
    {Field::gpu_temp, "DCGM_FI_DEV_GPU_TEMP_CELSIUS"},
    {Field::power, "DCGM_FI_DEV_BOARD_POWER_WATTS"},
    {Field::energy, "DCGM_FI_DEV_GPU_ENERGY_JOULES_TOTAL", "J", 1, 1000},
    {Field::pcie_replays, "DCGM_FI_DEV_PCIE_REPLAY_TOTAL"},
    {Field::gpu_util, "DCGM_FI_DEV_GPU_UTIL_RATIO", "0 to 1", 1, 100},
    {Field::memory_util, "DCGM_FI_DEV_MEMORY_UTIL_RATIO", "0 to 1", 1, 100},
    {Field::encoder_util, "DCGM_FI_DEV_ENC_UTIL_RATIO", "0 to 1", 1, 100},
    {Field::decoder_util, "DCGM_FI_DEV_DEC_UTIL_RATIO", "0 to 1", 1, 100},
    {Field::last_xid, "DCGM_FI_DEV_XID_ERROR"},
    {Field::power_violation, "DCGM_FI_DEV_GPU_POWER_THROTTLE_SECONDS_TOTAL", "s", 1, 1e9},
    {Field::thermal_violation, "DCGM_FI_DEV_GPU_THERMAL_THROTTLE_SECONDS_TOTAL", "s", 1, 1e9},
    {Field::sync_boost_violation, "DCGM_FI_DEV_GPU_SYNC_BOOST_THROTTLE_SECONDS_TOTAL", "s", 1, 1e9},
    {Field::board_limit_violation, "DCGM_FI_DEV_GPU_LIMIT_THROTTLE_SECONDS_TOTAL", "s", 1, 1e9},
    {Field::low_util_violation, "DCGM_FI_DEV_GPU_LOW_UTIL_THROTTLE_SECONDS_TOTAL", "s", 1, 1e9},
    {Field::reliability_violation, "DCGM_FI_DEV_GPU_RELIABILITY_THROTTLE_SECONDS_TOTAL", "s", 1, 1e9},
    {Field::fb_total, "DCGM_FI_DEV_FB_CAPACITY_BYTES", "bytes", kBytesPerMib},
    {Field::fb_free, "DCGM_FI_DEV_FB_FREE_BYTES", "bytes", kBytesPerMib},
    {Field::fb_used, "DCGM_FI_DEV_FB_USED_BYTES", "bytes", kBytesPerMib},
    {Field::fb_reserved, "DCGM_FI_DEV_FB_RESERVED_BYTES", "bytes", kBytesPerMib},
    {Field::retired_sbe, "DCGM_FI_DEV_PAGE_RETIRED_SBE_TOTAL"},
    {Field::retired_dbe, "DCGM_FI_DEV_PAGE_RETIRED_DBE_TOTAL"},
    {Field::retired_pending, "DCGM_FI_DEV_PAGE_RETIRED_PENDING"},
    {Field::remapped_uncorrectable, "DCGM_FI_DEV_ROW_REMAP_UNCORRECTABLE_TOTAL"},
    {Field::remapped_correctable, "DCGM_FI_DEV_ROW_REMAP_CORRECTABLE_TOTAL"},
    {Field::remap_failed, "DCGM_FI_DEV_ROW_REMAP_FAILED"},
    {Field::nvlink_bandwidth, "DCGM_FI_DEV_NVLINK_THROUGHPUT_BYTES_PER_SECOND", "bytes/s", 1024.0 * 1000},
    {Field::graphics_active, "DCGM_FI_PROF_GR_ENGINE_UTIL_RATIO"},
    {Field::sm_active, "DCGM_FI_PROF_SM_UTIL_RATIO"},
    {Field::sm_occupancy, "DCGM_FI_PROF_SM_OCCUPANCY_RATIO"},
    {Field::tensor_active, "DCGM_FI_PROF_TENSOR_UTIL_RATIO"},
    {Field::dram_active, "DCGM_FI_PROF_DRAM_UTIL_RATIO"},
    {Field::fp64_active, "DCGM_FI_PROF_FP64_UTIL_RATIO"},
    {Field::fp32_active, "DCGM_FI_PROF_FP32_UTIL_RATIO"},
    {Field::fp16_active, "DCGM_FI_PROF_FP16_UTIL_RATIO"},
    {Field::imma_active, "DCGM_FI_PROF_IMMA_UTIL_RATIO"},
    {Field::hmma_active, "DCGM_FI_PROF_HMMA_UTIL_RATIO"},
    {Field::dfma_active, "DCGM_FI_PROF_DFMA_UTIL_RATIO"},
    {Field::integer_active, "DCGM_FI_PROF_INT_UTIL_RATIO"},
});

struct Alias {
  Field field;
  std::string_view name;
};

// In the classic unit. A 1.x name is here only if it is not the classic name in lower case, less "FI_DEV_".
inline constexpr auto kAliases = std::to_array<Alias>({
    {Field::clock_events, "DCGM_FI_DEV_CLOCK_THROTTLE_REASONS"},
    // Blog posts drop the suffix.
    {Field::ecc_sbe_volatile, "DCGM_FI_DEV_ECC_SBE_VOL"},
    {Field::ecc_dbe_volatile, "DCGM_FI_DEV_ECC_DBE_VOL"},
    {Field::ecc_sbe_aggregate, "DCGM_FI_DEV_ECC_SBE_AGG"},
    {Field::ecc_dbe_aggregate, "DCGM_FI_DEV_ECC_DBE_AGG"},
    // DCGM 4.6.
    {Field::gpu_count, "DCGM_FI_SYSTEM_GPU_QUANTITY"},
    {Field::minor_number, "DCGM_FI_DEV_GPU_MINOR_NUMBER"},
    {Field::memory_max_temp, "DCGM_FI_DEV_MEMORY_MAX_OP_TEMP_CELSIUS"},
    {Field::gpu_max_temp, "DCGM_FI_DEV_GPU_MAX_OP_TEMP_CELSIUS"},
    {Field::power_instant, "DCGM_FI_DEV_BOARD_POWER_RAW_WATTS"},
    {Field::slowdown_temp, "DCGM_FI_DEV_GPU_TEMP_SLOWDOWN_CELSIUS"},
    {Field::shutdown_temp, "DCGM_FI_DEV_GPU_TEMP_SHUTDOWN_CELSIUS"},
    {Field::power_limit, "DCGM_FI_DEV_BOARD_POWER_LIMIT_REQUESTED_WATTS"},
    {Field::power_limit_min, "DCGM_FI_DEV_BOARD_POWER_LIMIT_MIN_WATTS"},
    {Field::power_limit_max, "DCGM_FI_DEV_BOARD_POWER_LIMIT_MAX_WATTS"},
    {Field::power_limit_default, "DCGM_FI_DEV_BOARD_POWER_LIMIT_DEFAULT_WATTS"},
    {Field::power_limit_enforced, "DCGM_FI_DEV_BOARD_POWER_LIMIT_ENFORCED_WATTS"},
    {Field::pstate, "DCGM_FI_DEV_GPU_PSTATE"},
    {Field::fb_used_ratio, "DCGM_FI_DEV_FB_USED_RATIO"},
    {Field::ecc_enabled, "DCGM_FI_DEV_ECC_MODE"},
    {Field::nvlink_flit_crc_errors, "DCGM_FI_DEV_NVLINK_CRC_FLIT_ERROR_TOTAL"},
    {Field::nvlink_data_crc_errors, "DCGM_FI_DEV_NVLINK_CRC_DATA_ERROR_TOTAL"},
    {Field::nvlink_replay_errors, "DCGM_FI_DEV_NVLINK_REPLAY_ERROR_TOTAL"},
    {Field::nvlink_recovery_errors, "DCGM_FI_DEV_NVLINK_RECOVERY_ERROR_TOTAL"},
    {Field::nvlink_bandwidth, "DCGM_FI_DEV_NVLINK_THROUGHPUT_TOTAL"},
    {Field::nvlink_dl_crc_errors, "DCGM_FI_DEV_NVLINK_CRC_ERROR_TOTAL"},
    {Field::nvlink_dl_recoveries, "DCGM_FI_DEV_NVLINK_RECOVERY_TOTAL"},
    {Field::nvlink_dl_replays, "DCGM_FI_DEV_NVLINK_REPLAY_TOTAL"},
    {Field::nvlink_rx_errors, "DCGM_FI_DEV_NVLINK_RX_ERROR_TOTAL"},
    {Field::nvlink_integrity_errors, "DCGM_FI_DEV_NVLINK_INTEGRITY_ERROR_TOTAL"},
    {Field::nvlink_failed_recoveries, "DCGM_FI_DEV_NVLINK_RECOVERY_FAILED_TOTAL"},
    {Field::nvlink_recoveries, "DCGM_FI_DEV_NVLINK_RECOVERY_EVENT_TOTAL"},
    // dcgm-exporter 1.x.
    {Field::memory_clock, "dcgm_memory_clock"},
    {Field::gpu_util, "dcgm_gpu_utilization"},
    {Field::memory_util, "dcgm_mem_copy_utilization"},
    {Field::encoder_util, "dcgm_enc_utilization"},
    {Field::decoder_util, "dcgm_dec_utilization"},
    {Field::power_limit, "dcgm_power_management_limit"},
    {Field::ecc_sbe_volatile, "dcgm_ecc_sbe_volatile_total"},
    {Field::ecc_dbe_volatile, "dcgm_ecc_dbe_volatile_total"},
    {Field::ecc_sbe_aggregate, "dcgm_ecc_sbe_aggregate_total"},
    {Field::ecc_dbe_aggregate, "dcgm_ecc_dbe_aggregate_total"},
    {Field::retired_sbe, "dcgm_retired_pages_sbe"},
    {Field::retired_dbe, "dcgm_retired_pages_dbe"},
    {Field::retired_pending, "dcgm_retired_pages_pending"},
    {Field::nvlink_flit_crc_errors, "dcgm_nvlink_flit_crc_error_count_total"},
    {Field::nvlink_data_crc_errors, "dcgm_nvlink_data_crc_error_count_total"},
});

// A text attribute of a GPU, under its classic name and that of dcgm-exporter 4.9.
struct Label {
  Attribute attribute;
  std::string_view classic;
  std::string_view newer;
};

inline constexpr auto kLabels = std::to_array<Label>({
    {Attribute::driver_version, "DCGM_FI_DRIVER_VERSION", "DCGM_FI_SYSTEM_DRIVER_VERSION"},
    {Attribute::nvml_version, "DCGM_FI_NVML_VERSION", "DCGM_FI_SYSTEM_NVML_VERSION"},
    {Attribute::model, "DCGM_FI_DEV_NAME", "DCGM_FI_DEV_GPU_NAME"},
    {Attribute::brand, "DCGM_FI_DEV_BRAND", "DCGM_FI_DEV_GPU_BRAND"},
    {Attribute::serial, "DCGM_FI_DEV_SERIAL", "DCGM_FI_DEV_BOARD_SERIAL"},
    {Attribute::uuid, "DCGM_FI_DEV_UUID", "DCGM_FI_DEV_GPU_UUID"},
    {Attribute::pci_bus_id, "DCGM_FI_DEV_PCI_BUSID", "DCGM_FI_DEV_PCI_BUS_ID"},
    {Attribute::inforom_oem_version, "DCGM_FI_DEV_OEM_INFOROM_VER", "DCGM_FI_DEV_INFOROM_OEM_VERSION"},
    {Attribute::inforom_ecc_version, "DCGM_FI_DEV_ECC_INFOROM_VER", "DCGM_FI_DEV_INFOROM_ECC_VERSION"},
    {Attribute::inforom_power_version, "DCGM_FI_DEV_POWER_INFOROM_VER", "DCGM_FI_DEV_INFOROM_POWER_VERSION"},
    {Attribute::inforom_image_version, "DCGM_FI_DEV_INFOROM_IMAGE_VER", "DCGM_FI_DEV_INFOROM_IMAGE_VERSION"},
    {Attribute::vbios_version, "DCGM_FI_DEV_VBIOS_VERSION", "DCGM_FI_DEV_VBIOS_VERSION"},
});

// The families of DCGM's fields that we do not read. They let a working counters file load while a misspelling
// is still refused.
inline constexpr std::string_view kUnreadFamilies =
    "DCGM_EXP_SYSTEM_HEALTH_STATUS DCGM_EXP_FIELD_POLICY_* DCGM_FI_SYSTEM_* DCGM_FI_GPU_TOPOLOGY_* DCGM_FI_IMEX_* "
    "DCGM_FI_PROCESS_NAME DCGM_FI_SYNC_BOOST DCGM_FI_BIND_UNBIND_EVENT DCGM_FI_CUDA_GPU_* "
    "DCGM_FI_PROF_NVDEC* DCGM_FI_PROF_NVJPG* DCGM_FI_PROF_NVOFA* DCGM_FI_PROF_C2C_* DCGM_FI_PROF_*_CACHE_* "
    "DCGM_FI_PROF_*_TOTAL DCGM_FI_PROF_NVLINK_L* DCGM_FI_PROF_*_PER_LINK";

// The same for the names that start with DCGM_FI_DEV_.
inline constexpr std::string_view kUnreadDeviceFamilies =
    "NVSWITCH_* SXID_* VGPU_* *_VGPU_TYPE_IDS SUPPORTED_* CPU_* SYSIO_* MODULE_POWER_* CONNECTX_* C2C_* DIAG_* "
    "NVLINK_*_L0* NVLINK_*_L1* NVLINK_*_L2* NVLINK_*_L3* NVLINK_*_L4* NVLINK_*_L5* NVLINK_*_L6* NVLINK_*_L7* "
    "NVLINK_*_L8* NVLINK_*_L9* NVLINK_*_PER_LINK* NVLINK_TX_* NVLINK_RX_* NVLINK_COUNT_* NVLINK_PP* NVLINK_ECC_* "
    "NVLINK_FEC_* NVLINK_SYMBOL_* NVLINK_EFFECTIVE_* NVLINK_RECOVERY_SUCCESSFUL_TOTAL NVLINK_GET_STATE NVLINK_ERROR "
    "NVLINK_P2P_STATUS GPU_NVLINK_ERRORS P2P_NVLINK_STATUS FABRIC_* PLATFORM_* PWR_SMOOTHING_* MIG_* CC_MODE CUDA_* "
    "ECC_*_L1 ECC_*_L2 ECC_*_DEV ECC_*_REG ECC_*_TEX ECC_*_SHM ECC_*_CBU ECC_*_SRM ECC_PENDING THRESHOLD_SRM "
    "SRAM_EXCEEDED BANK*_REMAP_* MEMORY_UNREPAIRABLE* *GPU_RECOVERY_ACTION CLOCKS_EVENT_REASON_* CLOCKS_SUPPORTED "
    "*AUTOBOOST* APP_*_CLOCK MAX_VIDEO_CLOCK TOTAL_*_CLOCKS_VIOLATION *POWER_PROFILE_* GPU_TEMP_LIMIT "
    "GPU_TEMP_MARGIN_CELSIUS PCI_COMBINED_ID PCI_SUBSYS_ID PCIE_*CORRECTABLE_ERROR* NVML_INDEX *COMPUTE_MODE "
    "*PERSISTENCE_MODE *VIRTUAL_MODE GPM_SUPPORT INFOROM_* MEM*_AFFINITY_* *ACCOUNTING_* ENC_STATS FBC_*";

}  // namespace gpusleuth::dcgm_names
