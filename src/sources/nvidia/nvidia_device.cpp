#include "sources/nvidia/nvidia_device.hpp"

#include <algorithm>

#include "sources/nvidia/nvml_health.hpp"
#include "sources/nvidia/nvml_processes.hpp"
#include "sources/nvidia/nvml_readings.hpp"

namespace gpusleuth {
namespace {

// By nvmlGpuP2PStatus_t, in dcgm-exporter's spelling.
constexpr auto kPeerStatuses =
    std::to_array<std::string_view>({"OK", "ChipsetNotSupported", "GPUNotSupported", "TopologyNotSupported",
                                     "DisabledByRegKey", "NotSupported", "Unknown"});

// As often as DCGM's health watch does.
constexpr Duration kBetweenInforomChecks = 1h;
// A peer that has been silent for longer may hang, and this GPU would get the blame for a question about both.
constexpr Duration kLongestPeerSilence = 2s;

}  // namespace

GpuResult<GpuIdentity> NvidiaDevice::open() {
  const nvml::Api& api = driver_.api;
  nvml::Device handle = nullptr;
  nvml::PciInfo pci{};
  nvml::Return code = api.handle(index_, &handle);
  if (code == nvml::kSuccess) {
    code = api.pci_info(handle, &pci);
  }
  NvmlQuery query(api, handle);
  if (!query.succeeded(code)) {
    return tl::unexpected(query.fault().value_or(GpuFault{GpuState::unknown, nvml::describe(code)}));
  }
  const PciAddress address =
      PciAddress::parse(from_c_array(pci.bus_id)).value_or(PciAddress{pci.domain, pci.bus, pci.device});
  GpuIdentity identity{Vendor::nvidia};
  identity.set_address(address);
  read_identity(query, identity);
  has_gpm_ = identity.profiles_itself;
  gpm_has_pcie_ = has_gpm_;
  constants_.reset();
  is_mig_off_ = false;
  may_retire_pages_ = true;

  if (driver_.events != nullptr && (!reports_events_ || handle != handle_)) {
    // A driver that lacks one of the types registers none of them.
    reports_events_ =
        api.register_events(handle, nvml::kEventXid | nvml::kEventUnavailable, driver_.events) == nvml::kSuccess ||
        api.register_events(handle, nvml::kEventXid, driver_.events) == nvml::kSuccess;
  }
  handle_ = handle;
  identity.reports_events = reports_events_;
  const std::lock_guard lock(driver_.mutex);
  driver_.gpus.insert_or_assign(index_, NvidiaDriver::OpenGpu{handle, address});
  return identity;
}

GpuResult<GpuData> NvidiaDevice::read(Group group) {
  NvmlQuery query(driver_.api, handle_);
  GpuData data;

  switch (group) {
    case Group::core:
      read_core(query, data);
      break;
    case Group::sensors:
      read_sensors(query, data.readings);
      break;
    case Group::errors:
      read_error_counts(query, data);
      break;
    case Group::profile:
      read_profile(query, data);
      break;
    case Group::pcie_traffic:
      if (!gpm_has_pcie_) {
        read_pcie_traffic(query, data.readings);
      }
      break;
    case Group::processes:
      data.processes = read_processes(query, instances_);
      break;
    case Group::process_load:
      if (instances_.empty()) {
        data.processes = read_process_load(query);
      }
      break;
    case Group::links:
      read_nvlinks(query, data);
      read_peers(std::ranges::count(data.samples, Metric::gpu_link_active, &Sample::metric) > 0, data.samples);
      read_fabric(query, data.samples);
      break;
    case Group::limits:
      is_mig_off_ = false;  // so that the next core read asks again
      add_constants(query, data.readings);
      read_limits(query, data.readings);
      break;
    case Group::counters:
      read_counters(query, data.readings);
      break;
    case Group::energy:
      read_energy(query, data.readings);
      break;
    case Group::health:
      read_health(query, data.samples);
      break;
  }
  // An error from one sensor of a GPU whose others answer is only a missing reading. The core group alone
  // judges, or a GPU would go down and up again with each turn of a slower group.
  if (const auto fault = query.fault();
      fault && group == Group::core && (query.lost() || !data.readings.has_sensor_readings())) {
    return tl::unexpected(*fault);
  }
  if (group == Group::core) {
    driver_.note_answer(index_);
  }
  return data;
}

void NvidiaDevice::read_core(NvmlQuery& query, GpuData& data) {
  read_vital_signs(query, data.readings);
  query.read_memory(handle_, data.readings);
  // Asking for the MIG mode costs a third of this group. By nvml.h a GPU in MIG mode gives no utilisation, so one that
  // has just given it is still not in that mode.
  if (is_mig_off_ && data.readings.has(Field::gpu_util)) {
    data.readings.set(Field::mig_mode, 0);
    return;
  }
  instances_ = read_mig(query, index_, data.readings);
  is_mig_off_ = data.readings.get(Field::mig_mode) == 0;
  for (const MigInstance& mig : instances_) {
    data.instances.push_back(mig.instance);
  }
}

void NvidiaDevice::read_error_counts(NvmlQuery& query, GpuData& data) {
  read_errors(query, data.readings);
  if (may_retire_pages_) {
    // From Ampere on, GPUs remap rows instead. Being told that there are no retired pages costs more than all the rest.
    const bool has_answer = read_retired_pages(query, data.readings);
    may_retire_pages_ = has_answer || query.has_failed() || !data.readings.has(Field::remap_failed);
  }
  add(data.samples, Metric::gpu_recovery_action, query.field_value(nvml::kFieldRecoveryAction));
}

void NvidiaDevice::add_constants(NvmlQuery& query, Readings& readings) {
  if (constants_) {
    readings.fill_from(*constants_);
    return;
  }
  read_constants(query, readings);
  if (!query.has_failed()) {
    constants_ = readings;
  }
}

void NvidiaDevice::read_health(NvmlQuery& query, Samples& samples) {
  if (Clock::now() >= next_inforom_check_) {
    inforom_corrupt_ = check_inforom(query);
    next_inforom_check_ = Clock::now() + kBetweenInforomChecks;
    if (query.has_failed()) {
      next_inforom_check_ = Clock::now() + 1min;
    }
  }
  add(samples, Metric::gpu_inforom_corrupt, inforom_corrupt_);
  read_memory_health(query, samples);
}

void NvidiaDevice::read_profile(NvmlQuery& query, GpuData& data) {
  if (has_gpm_) {
    const auto means = gpm_.sample(query, std::nullopt);
    // The first samples give no means yet. That is no reason to fall back on the slow read_pcie_traffic().
    gpm_has_pcie_ = !means || means->has(Field::pcie_tx_bytes);
    data.readings = means.value_or(Readings());
    std::erase_if(instance_gpm_, [&](const auto& entry) {
      return std::ranges::none_of(instances_,
                                  [&](const MigInstance& mig) { return mig.instance.uuid == entry.first.second; });
    });
    for (const MigInstance& mig : instances_) {
      GpmSampler& gpm = instance_gpm_[{mig.instance.id, mig.instance.uuid}];
      data.instances.push_back(mig.instance);
      data.instances.back().readings = gpm.sample(query, mig.instance.id).value_or(Readings());
    }
  }

  constexpr auto kCounters =
      std::to_array<NvmlField>({{Field::nvlink_tx_bytes, nvml::kFieldNvlinkTx, nvml::kAllLinks},
                                {Field::nvlink_rx_bytes, nvml::kFieldNvlinkRx, nvml::kAllLinks}});
  Readings kibibytes;
  query.read_fields(kCounters, kibibytes);
  const TimePoint now = Clock::now();
  Readings traffic;
  set_link_traffic(traffic, scaled(nvlink_sent_.update(kibibytes.get(Field::nvlink_tx_bytes), now), 1024),
                   scaled(nvlink_received_.update(kibibytes.get(Field::nvlink_rx_bytes), now), 1024));
  if (!traffic.has(Field::nvlink_bandwidth)) {
    set_link_traffic(traffic, data.readings.get(Field::nvlink_tx_bytes), data.readings.get(Field::nvlink_rx_bytes));
  }
  data.readings.fill_from(traffic);
}

void NvidiaDevice::read_peers(bool has_links, Samples& samples) {
  std::optional<double> out_of_reach;
  for (const auto& [index, peer] : driver_.open_gpus()) {
    const auto ask = [&, other = peer.handle](unsigned capability) -> std::optional<unsigned> {
      unsigned status = 0;
      if (driver_.api.p2p_status(handle_, other, capability, &status) != nvml::kSuccess) {
        return std::nullopt;
      }
      return std::min<unsigned>(status, kPeerStatuses.size() - 1);
    };
    // Over NVLink the answer is "not supported" until Fabric Manager has finished. Otherwise it does not change.
    const auto [entry, is_new] = peer_status_.try_emplace(index);
    const bool may_change = has_links && !entry->second.works();
    if (index != index_ && (is_new || (may_change && Clock::now() - peer.answered_at < kLongestPeerSilence))) {
      entry->second = {ask(nvml::kP2pOverNvlink), ask(nvml::kP2pRead)};
    }
    if (const auto status = entry->second.over_nvlink) {
      add(samples, Metric::exp_p2p_status, *status, kPeerStatuses.at(*status), std::to_string(index));
    }
    if (const auto status = entry->second.reading; status && kPeerStatuses.at(*status) != "Unknown") {
      out_of_reach = out_of_reach.value_or(0);
      if (*status != 0) {
        *out_of_reach += 1;
      }
    }
  }
  add(samples, Metric::gpu_peers_without_p2p, out_of_reach);
}

}  // namespace gpusleuth
