#include "outputs/metrics/scrape.hpp"

#include <algorithm>
#include <set>

#include "model/billing/tenant_usage.hpp"
#include "outputs/metrics/dcgm_series.hpp"
#include "outputs/metrics/exposition.hpp"
#include "outputs/metrics/gpu_labels.hpp"

namespace gpusleuth {
namespace {

// Each process is up to five series, and a shared GPU can have hundreds.
constexpr size_t kMostProcessesShown = 64;

void add_tenants(const Gpu& gpu, bool names_users, Samples& samples) {
  // A pod may hold a GPU with several containers.
  std::map<std::pair<std::string, std::string>, TenantUsage> usages;
  std::set<std::vector<std::string>> infos;
  std::set<std::vector<std::string>> owners;
  for (const Tenant& tenant : gpu.tenants) {
    const std::string instance = exposition::number_label(tenant.instance);
    std::string user;
    if (names_users) {
      user = tenant.user;
    }
    infos.insert({instance, tenant.workload, user, tenant.label("namespace"), tenant.label("pod"),
                  tenant.label("container"), tenant.label("hpc_job")});
    for (const auto& [by, name] : tenant.billed_to) {
      owners.insert({instance, tenant.workload, by, name});
    }
    const auto plus = [](std::optional<double> one, std::optional<double> other) -> std::optional<double> {
      if (one && other) {
        return *one + *other;
      }
      return std::nullopt;
    };
    const TenantUsage own = usage_of(gpu, tenant);
    TenantUsage& sum = usages.try_emplace({instance, tenant.workload}, TenantUsage{0, 0}).first->second;
    sum = {plus(sum.memory_bytes, own.memory_bytes), plus(sum.utilization, own.utilization)};
  }
  for (const std::vector<std::string>& labels : infos) {
    samples.push_back({Metric::gpu_workload_info, 1, labels});
  }
  for (const std::vector<std::string>& labels : owners) {
    samples.push_back({Metric::gpu_workload_owner_info, 1, labels});
  }
  for (const auto& [key, usage] : usages) {
    const bool is_measured = gpu.identity.vendor == Vendor::nvidia && gpu.instances.empty();
    add(samples, Metric::gpu_workload_memory, usage.memory_bytes, key.first, key.second);
    if (is_measured) {
      add(samples, Metric::gpu_workload_utilization, usage.utilization, key.first, key.second);
    }
  }
}

void add_processes(const Gpu& gpu, std::vector<GpuProcess> processes, Samples& samples) {
  add(samples, Metric::gpu_processes, static_cast<double>(processes.size()));
  std::ranges::stable_sort(processes, std::greater(), &GpuProcess::memory_bytes);
  processes.resize(std::min(processes.size(), kMostProcessesShown));
  for (const GpuProcess& process : processes) {
    const std::string pid = std::to_string(process.pid);
    const std::string workload = workload_of(gpu, process);
    add(samples, Metric::gpu_process_memory, process.memory_bytes, pid, exposition::number_label(process.instance),
        workload);
    for (size_t engine = 0; process.utilization && engine < kProcessEngines.size(); ++engine) {
      // Most jobs never touch the video engines.
      if (const double ratio = process.utilization.value_or(std::array<double, 4>()).at(engine);
          ratio > 0 || engine < 2) {
        add(samples, Metric::gpu_process_utilization, ratio, pid, kProcessEngines.at(engine), workload);
      }
    }
  }
}

Samples samples_of(const Gpu& gpu, const ScrapeSettings& settings) {
  Samples samples;
  const GpuIdentity& identity = gpu.identity;
  if (gpu.state != GpuState::unknown) {
    add(samples, Metric::gpu_up, gpu.state == GpuState::up ? 1 : 0);
  }
  if (is_down(gpu.state)) {
    add(samples, Metric::gpu_down, 1, name_of(gpu.state));
  }
  if (gpu.index) {
    add(samples, Metric::gpu_info, 1, name_of(identity.vendor), identity[Attribute::model],
        identity[Attribute::architecture], identity[Attribute::driver_version], identity[Attribute::vbios_version],
        identity[Attribute::xgmi_hive]);
  }
  for (const GpuInstance& instance : gpu.instances) {
    add(samples, Metric::gpu_instance_info, 1, std::to_string(instance.id), instance.profile, instance.uuid);
  }
  if (gpu.processes) {
    add_processes(gpu, *gpu.processes, samples);
  }
  add_tenants(gpu, settings.names_users, samples);
  return samples;
}

Samples samples_of(const std::vector<SourceStatus>& sources) {
  Samples samples;
  for (const SourceStatus& source : sources) {
    if (source.state == SourceState::up || source.state == SourceState::down) {
      add(samples, Metric::source_up, source.state == SourceState::up ? 1 : 0, source.name);
      add(samples, Metric::source_degraded, source.state == SourceState::up && !source.detail.empty() ? 1 : 0,
          source.name);
      add(samples, Metric::source_duration, std::round(source.seconds * 1e6) / 1e6, source.name);
    }
  }
  return samples;
}

void append_own_series(std::string& out, const Frame& frame, const ScrapeSettings& settings) {
  struct OwnSeriesLine {
    const Sample* sample;
    const std::string* gpu_labels;
  };
  struct Described {
    std::string labels;
    Samples samples;
  };
  std::vector<OwnSeriesLine> lines;
  const auto list = [&](const Samples& samples, const std::string& labels) {
    for (const Sample& sample : samples) {
      if (!info(sample.metric).on_request()) {
        lines.push_back({&sample, &labels});
      }
    }
  };
  std::vector<Described> described;
  described.reserve(frame.gpus.size() + 1);
  for (const Gpu& gpu : frame.gpus) {
    if (settings.devices.concerns(gpu)) {
      const Described& own = described.emplace_back(Described{own_labels(gpu, settings), samples_of(gpu, settings)});
      list(own.samples, own.labels);
      list(gpu.samples, own.labels);
    }
  }
  const Described& host = described.emplace_back(Described{"", samples_of(frame.sources)});
  list(host.samples, host.labels);
  list(frame.samples, host.labels);
  std::ranges::stable_sort(lines, {}, [](const OwnSeriesLine& line) { return line.sample->metric; });

  for (size_t i = 0; i < lines.size(); ++i) {
    const Sample& sample = *lines[i].sample;
    append_sample(out, sample, *lines[i].gpu_labels, i == 0 || lines[i - 1].sample->metric != sample.metric);
  }
}

}  // namespace

std::string render_scrape(const Frame& frame, const ScrapeSettings& settings) {
  std::string out;
  out.reserve((size_t{24} + (frame.gpus.size() * 12)) * 1024);
  append_dcgm_series(out, frame, settings);
  append_own_series(out, frame, settings);
  return out;
}

}  // namespace gpusleuth
