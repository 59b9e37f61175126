#include "outputs/metrics/gpu_labels.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "outputs/metrics/exposition.hpp"

namespace gpusleuth {
namespace {

using exposition::append_label;

std::string identity_labels(const Gpu& gpu, const ScrapeSettings& settings) {
  std::string labels;
  append_label(labels, "gpu", exposition::number_label(gpu.index));
  append_label(labels, settings.old_namespace ? "uuid" : "UUID", gpu.identity[Attribute::uuid]);
  append_label(labels, "pci_bus_id", gpu.identity[Attribute::pci_bus_id]);
  return labels;
}

// With several dialects a series carries both spellings. Two series would be counted twice in every sum.
void append_host(std::string& labels, const ScrapeSettings& settings) {
  if (settings.dialects.front() == Dialect::classic) {
    append_label(labels, "Hostname", settings.hostname);
  }
  if (settings.dialects.back() != Dialect::classic) {
    append_label(labels, "hostname", settings.hostname);
  }
}

std::string label_value(const Counter& counter, const Gpu& gpu) {
  if (const auto* attribute = std::get_if<Attribute>(&counter.source)) {
    return gpu.identity[*attribute];
  }
  std::string text;
  if (const auto value = gpu.readings.get(std::get<Field>(counter.source))) {
    exposition::append_number(text, counter.convert(*value));
  }
  return text;
}

// A pod's label must be a valid name, and none that the series or Prometheus has already.
std::string name_pod_label(std::string key) {
  std::ranges::replace_if(key, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  const bool is_taken = is_one_of(key,
                                  "gpu UUID uuid pci_bus_id device modelName GPU_I_PROFILE GPU_I_ID Hostname hostname "
                                  "job instance pod namespace container "
                                  "pod_name pod_namespace container_name pod_uid vgpu hpc_job workload err_code "
                                  "err_msg xid window_size_in_ms clock_event "
                                  "health_error_code health_watch link_status peer_gpu");
  const bool is_odd = key.empty() || std::isalpha(static_cast<unsigned char>(key.front())) == 0 ||
                      key.starts_with("dra_") || key.starts_with("DCGM_");
  if (is_taken || is_odd) {
    return "pod_label_" + key;
  }
  return key;
}

}  // namespace

std::string tenant_labels(const Tenant& tenant, const ScrapeSettings& settings) {
  static const LabelMap old_names{{"container", "container_name"}, {"namespace", "pod_namespace"}, {"pod", "pod_name"}};
  std::array<LabelMap, 2> groups;
  for (const auto& [key, value] : tenant.pod_labels) {
    groups[0].emplace(name_pod_label(key), value);
  }
  for (const auto& [name, value] : tenant.labels) {
    if (settings.old_namespace && old_names.contains(name)) {
      groups[1].emplace(old_names.at(name), value);
    } else {
      groups[1].emplace(name, value);
    }
  }
  std::string labels;
  for (const LabelMap& group : groups) {
    for (const auto& [name, value] : group) {
      append_label(labels, name, value);
    }
  }
  return labels;
}

std::string dcgm_labels(const Gpu& gpu, const GpuInstance* instance, const ScrapeSettings& settings) {
  std::string labels = identity_labels(gpu, settings);
  std::string model = gpu.identity[Attribute::model];
  if (settings.dashes_in_model_name) {
    model = join(split_words(model), "-");
  }
  append_label(labels, "device", fmt::format("{}{}", name_of(gpu.identity.vendor), gpu.vendor_index));
  append_label(labels, "modelName", model);
  if (instance != nullptr) {
    append_label(labels, "GPU_I_PROFILE", instance->profile);
    append_label(labels, "GPU_I_ID", std::to_string(instance->id));
  }
  append_host(labels, settings);
  std::map<std::string_view, std::string> rows;
  for (const Counter& counter : settings.counters) {
    if (counter.type == MetricType::label) {
      rows.emplace(counter.name, label_value(counter, gpu));
    }
  }
  for (const auto& [name, value] : rows) {
    append_label(labels, name, value);
  }
  return labels;
}

std::string own_labels(const Gpu& gpu, const ScrapeSettings& settings) {
  std::string labels = identity_labels(gpu, settings);
  append_host(labels, settings);
  return labels;
}

void append_sample(std::string& out, const Sample& sample, std::string_view labels, bool with_header) {
  const MetricInfo& metric = info(sample.metric);
  if (with_header) {
    exposition::append_header(out, metric.name, metric.type, metric.help);
  }
  static thread_local std::string own;
  own.clear();
  append_sample_labels(own, sample);
  exposition::append_series(out, metric.name, labels, own);
  exposition::append_number(out, sample.value);
  out += '\n';
}

void append_sample_labels(std::string& labels, const Sample& sample) {
  std::string_view names = info(sample.metric).labels;
  for (const std::string& value : sample.labels) {
    const auto [name, rest] = cut(names, ",");
    append_label(labels, name, value);
    names = rest;
  }
}

}  // namespace gpusleuth
