#include "fleet/exporter_points.hpp"

#include <algorithm>

#include "base/strings/secrets.hpp"
#include "base/text.hpp"
#include "formats/metrics/dcgmi.hpp"
#include "model/billing/owner.hpp"
#include "model/billing/tenant_usage.hpp"
#include "model/hardware/mig.hpp"
#include "model/hardware/pci_address.hpp"
#include "model/hardware/xid.hpp"
#include "model/readings/dcgm_signal.hpp"
#include "model/readings/gpu_readings.hpp"

namespace gpusleuth::fleet {
namespace {

bool describes_gpu(std::string_view name) {
  return name == info(Metric::gpu_info).name || name == info(Metric::gpu_down).name ||
         name == info(Metric::gpu_workload_info).name || name == info(Metric::gpu_server_info).name ||
         name == info(Metric::gpu_workload_owner_info).name;
}

bool counts_xids(std::string_view name) {
  return name == info(Metric::exp_xid_count).name || name == info(Metric::exp_xid_total).name;
}

// Null unless it is one of our agent's series that gives a signal.
const MetricInfo* own_metric(std::string_view name) {
  static const auto by_name = [] {
    std::map<std::string_view, const MetricInfo*> all;
    for (const MetricInfo& metric : kMetrics) {
      if (may_give_signal(metric.metric)) {
        all[metric.name] = &metric;
      }
    }
    return all;
  }();
  if (!name.starts_with('g')) {
    return nullptr;  // spares the look-up for the many series of DCGM
  }
  const auto found = by_name.find(name);
  if (found == by_name.end()) {
    return nullptr;
  }
  return found->second;
}

std::optional<DcgmSignal> signal_of(std::string_view name, const SeriesLabels& labels) {
  const MetricInfo* own = own_metric(name);
  if (own == nullptr) {
    return find_dcgm_signal(name);
  }
  const std::optional<Signal> signal = signal_of_sample(own->metric, labels.first_of(cut(own->labels, ",").first));
  if (!signal) {
    return std::nullopt;
  }
  return DcgmSignal{*signal};
}

// A point holds only one Xid, so this picks the more serious of two. If they are equally serious, the first wins.
unsigned graver_xid(unsigned first, unsigned second) {
  const auto gravity = [](unsigned code) { return std::tuple(code != 0, code == 79, describe_xid(code).remedy); };
  if (gravity(second) > gravity(first)) {
    return second;
  }
  return first;
}

// Nearly all series of a GPU carry the same traits, so only a few of them contribute theirs at each step.
bool contributes_traits(Signal signal) {
  return signal == Signal::gpu_temp || signal == Signal::gpu_util || signal == Signal::fb_used;
}

std::map<std::string, std::string> traits_of(std::string_view name, const SeriesLabels& labels) {
  std::map<std::string, std::string> found{
      {traits::kUuid, labels.first_of("UUID uuid")},
      {traits::kDriver, labels.first_of("DCGM_FI_DRIVER_VERSION DCGM_FI_SYSTEM_DRIVER_VERSION driver_version")},
      {traits::kFirmware, labels.first_of("DCGM_FI_DEV_VBIOS_VERSION vbios_version")}};
  if (const auto pci = PciAddress::parse(labels.first_of("pci_bus_id"))) {
    found[traits::kPci] = pci->kernel_form();
  }
  if (name == info(Metric::gpu_down).name) {
    found[traits::kTrouble] = labels.first_of("reason");
  }
  std::erase_if(found, [](const auto& trait) { return trait.second.empty(); });
  return found;
}

// Copies the `wanted` labels into `found`. Exporters and Prometheus add a prefix to a pod's label if its name is
// already in use, so a label with a prefix wins over the plain one.
void add_cost_labels(const SeriesLabels& labels, std::span<const std::string> wanted, OwnerTraits& found) {
  for (const std::string& key : wanted) {
    for (const std::string_view prefix : {"", "label_", "pod_label_", "exported_"}) {
      for (const auto& [name, value] : labels.pairs) {
        if (!value.empty() && name.starts_with(prefix) && label_trait(name.substr(prefix.size())) == key) {
          found[key] = mask_secrets(value);
        }
      }
    }
  }
}

}  // namespace

bool is_of_gpu_points(std::string_view name) {
  return describes_gpu(name) || find_dcgm_signal(name) || counts_xids(name) || own_metric(name) != nullptr;
}

std::string host_named_by(const SeriesLabels& labels) {
  constexpr size_t kContainerId = 12;
  std::string own = labels.first_of("Hostname hostname");
  const bool is_container =
      own.size() == kContainerId && own.find_first_not_of("0123456789abcdef") == std::string::npos;
  if (!own.empty() && own != "localhost" && !is_container && !is_exporters_pod(own)) {
    return own;
  }
  return labels.first_of("kubernetes_node node node_name nodename host");
}

// Prometheus puts the exporter's own pod under `pod`, and then moves the GPU's to `exported_pod`.
ExporterPoints::Holder ExporterPoints::read_holder(const SeriesLabels& labels) const {
  Holder holder{labels.first_of("workload")};
  std::string space;
  const std::string pod = labels.first_of("exported_pod pod_name pod");
  if (!pod.empty() && (!is_exporters_pod(pod) || !labels.first_of("exported_pod").empty())) {
    space = labels.first_of("exported_namespace pod_namespace namespace");
    if (holder.workload.empty()) {
      holder.workload = space + "/" + pod;
    }
  }
  if (const std::string job = labels.first_of("hpc_job"); !job.empty() && holder.workload.empty()) {
    holder.workload = "job " + job;
  }
  if (const std::string job = labels.first_of(chosen_.job); !job.empty()) {
    holder.job = job;
    if (!space.empty()) {
      holder.job = space + "/" + job;
    }
    if (holder.workload.empty()) {
      holder.workload = holder.job;
    }
  }
  holder.workload = mask_secrets(holder.workload);
  holder.job = mask_secrets(holder.job);
  holder.billed_to = {{traits::kUser, labels.first_of("user")}, {traits::kNamespace, space}};
  add_cost_labels(labels, chosen_.cost_labels, holder.billed_to);
  std::erase_if(holder.billed_to, [](const auto& trait) { return trait.second.empty(); });
  return holder;
}

std::optional<ExporterPoints::Binding> ExporterPoints::bind(std::string_view name, const SeriesLabels& labels,
                                                            const std::string& host) {
  const std::optional<DcgmSignal> target = signal_of(name, labels);
  const std::string index = labels.first_of("gpu");
  if ((!target && !describes_gpu(name) && !counts_xids(name)) || !parse_number<unsigned>(index)) {
    return std::nullopt;
  }
  // dcgm-exporter repeats the whole GPU's power and temperature for each MIG instance.
  const std::string instance = labels.first_of("GPU_I_ID");
  const auto is_per_instance = [](const auto& about) {
    return about.field && info(*about.field).is(FieldInfo::kPerInstance);
  };
  const bool of_instance =
      !instance.empty() && (describes_gpu(name) || (target && is_per_instance(info(target->signal))));
  std::string gpu_name = index;
  if (of_instance) {
    gpu_name += "." + instance;
  }
  Gpu& gpu = gpus_.try_emplace({host, gpu_name}, Gpu{{EntityKind::gpu, host, gpu_name}}).first->second;
  const std::string model = labels.first_of("modelName model_name model");
  Binding binding{&gpu};
  if (const std::string profile = labels.first_of("GPU_I_PROFILE"); of_instance && !profile.empty()) {
    gpu.base.model = "MIG " + profile;
    gpu.base.traits[traits::kParentModel] = model;
  } else if (!of_instance) {
    if (!model.empty()) {
      gpu.base.model = model;
    }
    if (!target || contributes_traits(target->signal)) {
      binding.traits = traits_of(name, labels);
    }
  }
  if (name == info(Metric::gpu_server_info).name) {
    binding.traits[traits::kServer] = labels.first_of("kind");
  }
  if (Holder holder = read_holder(labels); !holder.workload.empty() && of_instance == !instance.empty()) {
    if (name == info(Metric::gpu_workload_owner_info).name) {
      holder.billed_to.clear();
      if (const std::string by = labels.first_of("by"); is_owner_trait(by)) {
        holder.billed_to[by] = mask_secrets(labels.first_of("name"));
      }
    }
    binding.holder = &*gpu.known_holders.insert(std::move(holder)).first;
  }
  if (target) {
    binding.signal = target->signal;
    binding.factor = target->factor;
    binding.is_fallback = target->is_fallback;
  }
  if (counts_xids(name)) {
    binding.xid = parse_number<unsigned>(labels.first_of("xid")).value_or(0);
  }
  return binding;
}

void ExporterPoints::put(const Binding& binding, double value) {
  Gpu& gpu = *binding.gpu;
  if (binding.signal && std::isfinite(value) && !is_dcgm_blank(value) &&
      !(binding.is_fallback && gpu.values.has(*binding.signal))) {
    gpu.values[*binding.signal] = value * binding.factor;
  }
  if (binding.xid) {
    gpu.counted_xid = gpu.counted_xid.value_or(0);
    if (value > 0) {
      gpu.counted_xid = graver_xid(*gpu.counted_xid, *binding.xid);
    }
  }
  if (binding.holder != nullptr && std::ranges::find(gpu.holders, binding.holder) == gpu.holders.end()) {
    gpu.holders.push_back(binding.holder);
  }
  if (!binding.traits.empty()) {
    gpu.traits.push_back(&binding.traits);
  }
}

EntityPointer ExporterPoints::entity_of(Gpu& gpu) {
  Entity entity = gpu.base;
  for (const auto* more : gpu.traits) {
    entity.traits.insert(more->begin(), more->end());
  }
  std::set<std::string_view> workloads;
  std::map<std::string, OwnerTraits> jobs;
  for (const Holder* holder : gpu.holders) {
    workloads.insert(holder->workload);
    jobs[holder->workload].insert(holder->billed_to.begin(), holder->billed_to.end());
  }
  entity.workload = name_for_all(workloads);
  set_owner_traits(entity, jobs);
  for (const Holder* holder : gpu.holders) {
    if (workloads.size() == 1 && !holder->job.empty()) {
      entity.traits[traits::kFleetJob] = holder->job;
    }
  }
  if (workloads.size() > 1) {
    entity.traits[traits::kTeam] = "shared";
  }
  if (gpu.last && *gpu.last == entity) {
    return gpu.last;
  }
  return std::make_shared<const Entity>(std::move(entity));
}

void ExporterPoints::flush(double time, const PointSink& sink) {
  for (auto& [key, gpu] : gpus_) {
    const bool is_down =
        std::ranges::any_of(gpu.traits, [](const auto* more) { return more->contains(traits::kTrouble); });
    // The Diagnoser ignores a point without values, so a GPU that is down gets at least its last Xid, or 0.
    if (const auto counted = std::exchange(gpu.counted_xid, std::nullopt); is_down || counted) {
      constexpr double kHighestCode = 999;
      const auto last = static_cast<unsigned>(std::fmin(std::fmax(gpu.values[Signal::last_xid], 0), kHighestCode));
      gpu.values[Signal::last_xid] = graver_xid(last, counted.value_or(0));
    }
    if (gpu.values.has_any()) {
      if (!gpu.last || gpu.holders != gpu.last_holders || gpu.traits != gpu.last_traits) {
        gpu.last = entity_of(gpu);
        gpu.last_holders = gpu.holders;
        gpu.last_traits = gpu.traits;
      }
      sink({time, gpu.last, std::exchange(gpu.values, {})});
    }
    gpu.holders.clear();
    gpu.traits.clear();
  }
}

Entity ExporterPoints::holder_of(const SeriesLabels& labels) const {
  const Holder holder = read_holder(labels);
  return {.workload = holder.workload, .traits = {{traits::kFleetJob, holder.job}}};
}

void ExporterPoints::forget_series() { gpus_.clear(); }

}  // namespace gpusleuth::fleet
