#include "analysis/live/frame_points.hpp"

#include "analysis/serving/served_gpus.hpp"
#include "analysis/tracks/latest_values.hpp"
#include "base/text.hpp"
#include "model/billing/owner.hpp"
#include "model/billing/tenant_usage.hpp"
#include "model/hardware/mig.hpp"
#include "model/readings/ecn_counters.hpp"
#include "model/readings/gpu_readings.hpp"
#include "model/reports/analysis.hpp"

namespace gpusleuth {
namespace {

struct DiskRates {
  bool was_read = false;
  double requests = 0;
  double waited_seconds = 0;
  Values values;
  Entity entity{EntityKind::disk};
};

struct HostRates {
  Values values;
  double cpu_seconds = 0;
  double idle_seconds = 0;
  double iowait_seconds = 0;
  std::map<std::string_view, DiskRates> disks;
  std::map<std::string_view, std::array<double, 2>> interfaces;  // received, sent
  std::map<std::string_view, double> speeds;
  std::array<double, 2> rdma{kUnknown, kUnknown};
};

// Returns the first of a sample's labels, or an empty view if it has none.
std::string_view first_label_of(const Sample& sample) {
  if (sample.labels.empty()) {
    return {};
  }
  return sample.labels.front();
}

// Returns the index of a direction in the arrays of HostRates.
size_t direction_index(std::string_view direction) { return direction == "receive" ? 0 : 1; }

std::string disk_type(const Sample& info) {
  const std::string& transport = info.labels.at(3);
  if (is_one_of(transport, "virtio xen iscsi") ||
      contains_any(info.labels.at(4), "Elastic Block|irtual|PersistentDisk|QEMU|nvme_card-pd")) {
    return "virtual disk";
  }
  if (info.labels.at(2) != "disk") {
    return "";
  }
  if (transport == "nvme") {
    return "NVMe drive";
  }
  if (info.labels.at(5) == "1") {
    return "spinning disk";
  }
  return "SSD";
}

// Adds a sample that is no counter: a size, a speed or a description.
void add_level(const Sample& sample, HostRates& host) {
  switch (sample.metric) {
    case Metric::host_cpus:
      host.values[Signal::cpus] = sample.value;
      break;
    case Metric::host_memory_available:
      host.values[Signal::memory_available] = sample.value / kBytesPerMib;
      break;
    case Metric::network_speed:
      host.speeds[sample.labels.at(0)] = sample.value;
      break;
    case Metric::disk_info:
      if (const std::string type = disk_type(sample); !type.empty()) {
        host.disks[sample.labels.at(0)].entity.traits[traits::kDiskType] = type;
      }
      break;
    case Metric::disk_mount_info: {
      constexpr size_t kLongestList = 100;
      std::string& mounts = host.disks[sample.labels.at(0)].entity.traits[traits::kMounts];
      if (mounts.empty()) {
        mounts = sample.labels.at(2);
      } else if (mounts.size() <= kLongestList) {
        mounts += ", " + sample.labels.at(2);
      }
      break;
    }
    default:
      break;
  }
}

void add_disk_rate(const Sample& sample, double rate, DiskRates& disk) {
  const std::string_view operation = sample.labels.back();
  disk.was_read = true;
  switch (sample.metric) {
    case Metric::disk_operations:
    case Metric::nfs_requests:
      disk.requests += rate;
      if (operation == "read") {
        disk.values[Signal::disk_reads] = rate;
      }
      break;
    case Metric::nfs_request_seconds:
      disk.entity.traits = {{traits::kDiskType, "NFS share"}, {traits::kMounts, sample.labels.at(1)}};
      disk.waited_seconds += rate;
      disk.values[Signal::disk_queue] = disk.waited_seconds;
      disk.values[Signal::disk_busy] = std::min(disk.waited_seconds, 1.0);
      break;
    case Metric::disk_wait_seconds:
      disk.waited_seconds += rate;
      break;
    case Metric::disk_busy_seconds:
      disk.values[Signal::disk_busy] = std::min(rate, 1.0);
      break;
    case Metric::disk_queue_seconds:
      disk.values[Signal::disk_queue] = rate;
      break;
    default:
      if (operation == "read") {
        disk.values[Signal::disk_read_bytes] = rate;
      } else if (operation != "discard") {
        disk.values[Signal::disk_write_bytes] = rate;
      }
  }
}

void add_rate(const Sample& sample, double rate, HostRates& host) {
  const std::string_view first = first_label_of(sample);
  switch (sample.metric) {
    case Metric::host_cpu_seconds:
      host.cpu_seconds += rate;
      if (first == "idle") {
        host.idle_seconds += rate;
      }
      if (first == "iowait") {
        host.iowait_seconds += rate;
      }
      break;
    case Metric::host_pressure_seconds:
      if (first != "cpu" && sample.labels.at(1) == "some") {
        const Signal signal = first == "io" ? Signal::io_pressure : Signal::memory_pressure;
        host.values[signal] = std::min(rate, 1.0);
      }
      break;
    case Metric::host_swapped_in:
      host.values[Signal::swap_in] = rate;
      break;
    case Metric::host_major_faults:
      host.values[Signal::major_faults] = rate;
      break;
    case Metric::network_bytes:
      if (is_known(rate)) {
        auto& rates = host.interfaces.try_emplace(first, std::array{kUnknown, kUnknown}).first->second;
        rates.at(direction_index(sample.labels.at(1))) = first == "lo" ? 0 : rate;
      }
      break;
    case Metric::rdma_port_bytes:
      add_known(host.rdma.at(direction_index(sample.labels.at(2))), rate);
      break;
    case Metric::rdma_port_pauses:
      add_known(host.values[Signal::rdma_pauses], rate);
      break;
    case Metric::rdma_port_paused:
      if (sample.labels.at(3) == "receive" && is_known(rate)) {
        host.values[Signal::rdma_paused] = std::fmax(host.values[Signal::rdma_paused], std::min(rate, 1.0));
      }
      break;
    case Metric::rdma_port_congestion:
      if (is_one_of(sample.labels.at(2), kReceivedEcnCounters)) {
        add_known(host.values[Signal::rdma_ecn_marks], rate);
      }
      break;
    default:
      add_disk_rate(sample, rate, host.disks[first]);
  }
}

// Whether the metric is a counter from which a signal is made.
bool gives_rate(Metric metric) {
  using enum Metric;
  constexpr std::array kCounters{host_cpu_seconds,    host_pressure_seconds, host_swapped_in,    host_major_faults,
                                 network_bytes,       rdma_port_bytes,       disk_operations,    disk_bytes,
                                 disk_wait_seconds,   disk_busy_seconds,     disk_queue_seconds, nfs_bytes,
                                 nfs_requests,        nfs_request_seconds,   rdma_port_pauses,   rdma_port_paused,
                                 rdma_port_congestion};
  return std::ranges::count(kCounters, metric) > 0;
}

// A counter that fell was reset or has wrapped, and gives no rate. Only the kernel's idle and iowait also slip back.
double growth_of(const Sample& sample, double before) {
  constexpr double kLargestSlip = 3;
  const double growth = sample.value - before;
  if (growth >= 0) {
    return growth;
  }
  if (sample.metric == Metric::host_cpu_seconds && growth > -kLargestSlip) {
    return 0;
  }
  return kUnknown;
}

void add_host_totals(HostRates& host) {
  Values& values = host.values;
  if (host.cpu_seconds > 0) {
    values[Signal::cpu_busy] = std::max(1 - ((host.idle_seconds + host.iowait_seconds) / host.cpu_seconds), 0.0);
    values[Signal::cpu_iowait] = host.iowait_seconds / host.cpu_seconds;
  }
  values[Signal::rdma_bytes] = std::fmax(host.rdma[0], host.rdma[1]);
  for (const auto& [name, rates] : host.interfaces) {
    values[Signal::network_rx_bytes] = std::fmax(values[Signal::network_rx_bytes], rates[0]);
    values[Signal::network_tx_bytes] = std::fmax(values[Signal::network_tx_bytes], rates[1]);
    // A virtual interface states a speed that it can pass.
    const auto speed = host.speeds.find(name);
    if (speed != host.speeds.end() && !contains_any(name.substr(0, 6), "veth|cali|lxc|docker|br|cni|tap|tun|vnet")) {
      values[Signal::network_load] =
          std::fmax(values[Signal::network_load], std::min(std::fmax(rates[0], rates[1]) / speed->second, 1.0));
    }
  }
}

std::map<std::string, OwnerTraits> jobs_of(const Gpu& gpu, std::optional<unsigned> instance) {
  std::map<std::string, OwnerTraits> jobs;
  for (const Tenant* tenant : tenants_of(gpu, instance)) {
    OwnerTraits& job = jobs[tenant->workload];
    job.insert(tenant->billed_to.begin(), tenant->billed_to.end());
    job.emplace(traits::kUser, tenant->user);
    job.emplace(traits::kNamespace, tenant->label("namespace"));
  }
  return jobs;
}

std::optional<Signal> signal_in(const Sample& sample) {
  return signal_of_sample(sample.metric, first_label_of(sample));
}

// Returns the Xid that this frame's events give the GPU, or 0. A point has room for one. That is the first, except that
// any other replaces Xid 45, which only follows from another, and Xid 79 replaces all.
unsigned new_xid_of(const Gpu& gpu, const std::vector<Event>& events) {
  unsigned code = 0;
  for (const Event& event : events) {
    const bool its_own = event.pci && gpu.identity.pci && event.pci->slot() == gpu.identity.pci->slot();
    if (event.kind == EventKind::xid && its_own && !event.before_start && event.variant != "nonfatal" &&
        (code == 0 || code == 45 || event.code == 79)) {
      code = event.code;
    }
  }
  return code;
}

// Adds who uses the GPU or that instance of it. A `workload` that is not empty replaces the tenants' names.
Entity with_tenants(Entity entity, const Gpu& gpu, std::optional<unsigned> instance, const std::string& workload) {
  entity.workload = workload;
  if (workload.empty()) {
    entity.workload = workload_of(gpu, instance);
  }
  if (const std::string team = team_of(gpu, instance); !team.empty()) {
    entity.traits[traits::kTeam] = team;
  }
  set_owner_traits(entity, jobs_of(gpu, instance));
  entity.traits[traits::kServer] = server_kind_on(gpu, instance);
  std::erase_if(entity.traits, [](const auto& trait) { return trait.second.empty(); });
  return entity;
}

Entity whole_gpu_entity(const Gpu& gpu, unsigned index) {
  Entity entity{EntityKind::gpu, "", std::to_string(index), gpu.identity[Attribute::model]};
  entity.traits = {{traits::kUuid, gpu.identity[Attribute::uuid]},
                   {traits::kDriver, gpu.identity[Attribute::driver_version]},
                   {traits::kFirmware, gpu.identity[Attribute::vbios_version]}};
  if (gpu.identity.pci) {
    entity.traits[traits::kPci] = gpu.identity.pci->kernel_form();
  }
  if (is_down(gpu.state)) {
    entity.traits[traits::kTrouble] = name_of(gpu.state);
  }
  return entity;
}

}  // namespace

EntityPointer FramePoints::intern(Entity entity) {
  constexpr size_t kMostEntities = 4096;
  if (entities_.size() > kMostEntities) {
    entities_.clear();
    emitted_.clear();
    busy_disks_.clear();
  }
  entity.host = host_;
  EntityPointer& known = entities_[{entity.kind, entity.name}];
  if (!known || *known != entity) {
    known = std::make_shared<const Entity>(std::move(entity));
  }
  return known;
}

void FramePoints::emit_new_readings(Point point, const ReadTimes& read_times, const Samples& samples,
                                    const PointSink& sink) {
  // With room for the next point to be late.
  constexpr double kLongestSilence = 55;
  Emitted& emitted = emitted_[point.entity->name];
  bool has_old = false;
  bool has_new = std::exchange(emitted.entity, point.entity) != point.entity || point.values[Signal::last_xid] > 0;
  const auto keep_if_new = [&](Signal signal, std::optional<TimePoint> read_at) {
    if (!point.values.has(signal) || signal == Signal::last_xid) {
      return;
    }
    const bool is_new =
        !read_at || std::exchange(emitted.read_at.at(static_cast<size_t>(signal)), *read_at) != *read_at;
    if (is_new || (is_lasting(signal) && std::abs(point.time - emitted.times[signal]) >= kLongestSilence)) {
      emitted.times[signal] = point.time;
      has_new = true;
    } else {
      point.values[signal] = kUnknown;
      has_old = true;
    }
  };
  for (const SignalInfo& about : kSignals) {
    if (about.field) {
      keep_if_new(about.signal, read_times.of(*about.field));
    }
  }
  for (const Sample& sample : samples) {
    if (const auto signal = signal_in(sample)) {
      keep_if_new(*signal, sample.read_at);
    }
  }
  // A GPU without any readings, such as one that is down, still has its point.
  if (has_new || !has_old) {
    sink(point);
  }
}

void FramePoints::emit_gpu_points(const std::vector<Event>& events, const Gpu& gpu, const std::string& workload,
                                  double time, const PointSink& sink, const std::set<unsigned>* instances) {
  if (!gpu.index || gpu.state == GpuState::unknown) {
    return;
  }
  Point point{time, intern(with_tenants(whole_gpu_entity(gpu, *gpu.index), gpu, std::nullopt, workload)),
              values_of(gpu.readings)};
  for (const Sample& sample : gpu.samples) {
    if (const auto signal = signal_in(sample)) {
      point.values[*signal] = sample.value;
    }
  }
  // A code stands in one sample only, so that a repeat shows.
  point.values[Signal::last_xid] = new_xid_of(gpu, events);
  const bool is_split = gpu.identity.vendor == Vendor::nvidia && !gpu.instances.empty();
  if (is_split) {
    point.values[Signal::gpu_util] = point.values[Signal::graphics_active] = point.values[Signal::sm_active] = kUnknown;
  }
  emit_new_readings(std::move(point), gpu.read_times, gpu.samples, sink);
  for (const GpuInstance& instance : gpu.instances) {
    if (is_split && (instances == nullptr || instances->contains(instance.id))) {
      Entity part{.kind = EntityKind::gpu,
                  .name = fmt::format("{}.{}", *gpu.index, instance.id),
                  .model = "MIG " + instance.profile,
                  .traits = {{traits::kParentModel, gpu.identity[Attribute::model]}}};
      emit_new_readings(
          {time, intern(with_tenants(std::move(part), gpu, instance.id, workload)), values_of(instance.readings)},
          instance.read_times, {}, sink);
    }
  }
}

// Whether a sample that is no counter belongs in the next point. A reading does only once. A description of a device
// always does, however old it is.
bool FramePoints::is_new_level(const Sample& sample) {
  const bool is_reading = sample.metric == Metric::host_cpus || sample.metric == Metric::host_memory_available;
  return !is_reading || !sample.read_at ||
         std::exchange(levels_read_at_[sample.metric], *sample.read_at) != *sample.read_at;
}

void FramePoints::emit_host_points(const Frame& frame, double time, const PointSink& sink) {
  if (frame.tick - counted_at_ < 900ms) {
    return;
  }
  HostRates host;
  Samples counters;
  size_t next = 0;
  for (const Sample& sample : frame.samples) {
    if (!gives_rate(sample.metric)) {
      if (is_new_level(sample)) {
        add_level(sample, host);
      }
      continue;
    }
    // The order is that of the previous frame, unless a device has come or gone.
    const auto is_it = [&](const Sample& old) { return old.metric == sample.metric && old.labels == sample.labels; };
    auto old = counters_.begin() + static_cast<ptrdiff_t>(next);
    if (old == counters_.end() || !is_it(*old)) {
      old = std::ranges::find_if(counters_, is_it);
    }
    counters.push_back(sample);
    if (old == counters_.end()) {
      continue;
    }
    next = static_cast<size_t>(old - counters_.begin()) + 1;
    const double span = to_seconds(sample.read_at.value_or(frame.tick) - old->read_at.value_or(counted_at_));
    if (span > 0) {
      add_rate(sample, growth_of(sample, old->value) / span, host);
    }
  }
  counters_ = std::move(counters);
  counted_at_ = frame.tick;
  add_host_totals(host);
  if (host.values.has_any()) {
    sink({time, intern({EntityKind::host}), host.values});
  }
  for (auto& [name, disk] : host.disks) {
    if (!disk.was_read || name.starts_with("loop")) {
      continue;
    }
    // A disk that has become idle gets one more point, and is then left out.
    if (disk.requests > 0 || disk.values[Signal::disk_busy] > 0) {
      busy_disks_.emplace(name);
    } else if (busy_disks_.erase(std::string(name)) == 0) {
      continue;
    }
    if (disk.requests > 0) {
      disk.values[Signal::disk_latency] = 1000 * disk.waited_seconds / disk.requests;
    }
    disk.entity.name = name;
    sink({time, intern(std::move(disk.entity)), disk.values});
  }
}

}  // namespace gpusleuth
