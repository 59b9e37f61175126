#include "outputs/metrics/dcgm_series.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "model/billing/tenant_usage.hpp"
#include "model/hardware/xid.hpp"
#include "outputs/metrics/exposition.hpp"
#include "outputs/metrics/gpu_labels.hpp"

namespace gpusleuth {
namespace {

// A GPU or one of its instances.
struct ScrapedEntity {
  const Gpu* gpu;
  const GpuInstance* instance;
  std::string labels;
  bool fills_in = false;             // a partitioned AMD GPU, shown only for what its partitions lack
  std::optional<TenantUsage> usage;  // of a virtual GPU, in place of the device's
  bool only_usage = false;           // the device beside its virtual GPUs

  // MIG instances repeat their GPU's clocks, power and temperature, as in dcgm-exporter. AMD's partitions have no
  // such history to keep to, so there those stand once and sums come out right.
  [[nodiscard]] bool inherits() const { return instance == nullptr || gpu->identity.vendor == Vendor::nvidia; }

  [[nodiscard]] std::optional<double> reading(Field field) const {
    const bool is_usage = field == Field::fb_used || field == Field::gpu_util;
    if (usage && is_usage) {
      if (field == Field::fb_used) {
        return divided(usage->memory_bytes, kBytesPerMib);
      }
      if (instance != nullptr) {
        return std::nullopt;
      }
      return scaled(usage->utilization, 100);
    }
    if (only_usage && !is_usage) {
      return std::nullopt;
    }
    if (instance != nullptr &&
        (instance->readings.has(field) || info(field).is(FieldInfo::kPerInstance) || !inherits())) {
      return instance->readings.get(field);
    }
    if (fills_in && std::ranges::any_of(gpu->instances, [&](const GpuInstance& i) { return i.readings.has(field); })) {
      return std::nullopt;
    }
    return gpu->readings.get(field);
  }
};

// If one job has the GPU, its labels go on the GPU's series. A shared GPU's series get no job labels, except where
// dcgm-exporter would repeat the series for each job.
void add_with_tenants(ScrapedEntity entity, const ScrapeSettings& settings, std::vector<ScrapedEntity>& entities) {
  std::optional<unsigned> instance_id;
  if (entity.instance != nullptr) {
    instance_id = entity.instance->id;
  }
  const std::vector<const Tenant*> tenants = tenants_of(*entity.gpu, instance_id);
  const bool is_sole = !tenants.empty() && std::ranges::all_of(tenants, [&](const Tenant* tenant) {
    return tenant->workload == tenants.front()->workload && !tenant->is_copied &&
           (entity.instance != nullptr || !tenant->instance);
  });
  if (is_sole) {
    // A pod's sidecar may use the GPU of another container.
    Tenant sole = *tenants.front();
    if (std::ranges::count_if(tenants, &Tenant::is_claimed) > 1) {
      sole.labels.erase("container");
    }
    entity.labels += tenant_labels(sole, settings);
    entities.push_back(std::move(entity));
    return;
  }
  std::set<std::string> copies;
  bool has_virtual = false;
  for (const Tenant* tenant : tenants) {
    const std::string labels = tenant_labels(*tenant, settings);
    if (tenant->is_copied && (!entity.fills_in || tenants.size() == 1) && copies.insert(labels).second) {
      ScrapedEntity& copy = entities.emplace_back(entity);
      copy.labels += labels;
      if (tenant->labels.contains("vgpu")) {
        copy.usage = usage_of(*entity.gpu, *tenant);
      } else {
        copy.usage = std::nullopt;
      }
      has_virtual = has_virtual || copy.usage;
    }
  }
  if (copies.empty() || has_virtual) {
    entity.only_usage = has_virtual;
    entities.push_back(std::move(entity));
  }
}

std::vector<ScrapedEntity> select_entities(const Frame& frame, const ScrapeSettings& settings) {
  std::vector<ScrapedEntity> entities;
  for (const Gpu& gpu : frame.gpus) {
    if (!gpu.index || !settings.devices.concerns(gpu)) {
      continue;
    }
    const bool whole = settings.devices.shows_whole(gpu) || is_down(gpu.state);
    if (whole || gpu.identity.vendor == Vendor::amd) {
      add_with_tenants({&gpu, nullptr, dcgm_labels(gpu, nullptr, settings), !whole}, settings, entities);
    }
    for (const GpuInstance& instance : gpu.instances) {
      if (settings.devices.shows(gpu, instance)) {
        add_with_tenants({&gpu, &instance, dcgm_labels(gpu, &instance, settings)}, settings, entities);
      }
    }
  }
  return entities;
}

// By field id in the classic dialect, and by name since.
std::vector<const Counter*> in_scrape_order(const ScrapeSettings& settings) {
  std::vector<const Counter*> counters;
  for (const Counter& counter : settings.counters) {
    if (counter.type != MetricType::label) {
      counters.push_back(&counter);
    }
  }
  const bool classic = settings.dialects.front() == Dialect::classic;
  std::ranges::sort(counters, {}, [&](const Counter* counter) {
    size_t place = kFields.size();
    if (const auto* field = std::get_if<Field>(&counter->source); classic && field != nullptr) {
      place = static_cast<size_t>(*field);
    }
    return std::pair(place, std::string_view(counter->name));
  });
  return counters;
}

void append_field(std::string& out, const Counter& counter, Field field, const ScrapedEntity& entity, bool classic) {
  const auto reading = entity.reading(field);
  if (!reading) {
    return;
  }
  std::string xid_labels;
  if (field == Field::last_xid) {
    const auto code = static_cast<unsigned>(*reading);
    exposition::append_label(xid_labels, "err_code", std::to_string(code));
    exposition::append_label(xid_labels, "err_msg", describe_xid(code).name);
  }
  exposition::append_series(out, counter.name, entity.labels, xid_labels);
  if (classic && !counter.whole) {
    out += fmt::format("{:f}", counter.convert(*reading));
  } else {
    exposition::append_number(out, counter.convert(*reading));
  }
  out += '\n';
}

void append_samples(std::string& out, const Counter& counter, Metric metric, const ScrapedEntity& entity) {
  for (const Sample& sample : entity.gpu->samples) {
    if (sample.metric == metric && entity.inherits() && !entity.only_usage) {
      std::string labels;
      append_sample_labels(labels, sample);
      exposition::append_series(out, counter.name, entity.labels, labels);
      exposition::append_number(out, sample.value);
      out += '\n';
    }
  }
}

}  // namespace

void append_dcgm_series(std::string& out, const Frame& frame, const ScrapeSettings& settings) {
  const std::vector<ScrapedEntity> entities = select_entities(frame, settings);
  for (const Counter* counter : in_scrape_order(settings)) {
    const size_t family_start = out.size();
    exposition::append_header(out, counter->name, counter->type, counter->help);
    const size_t series_start = out.size();
    for (const ScrapedEntity& entity : entities) {
      if (const auto* field = std::get_if<Field>(&counter->source)) {
        append_field(out, *counter, *field, entity, settings.dialects.front() == Dialect::classic);
      } else {
        append_samples(out, *counter, std::get<Metric>(counter->source), entity);
      }
    }
    if (out.size() == series_start) {
      out.resize(family_start);
    }
  }
}

}  // namespace gpusleuth
