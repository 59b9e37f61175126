#include "analysis/causes/measures.hpp"

#include "analysis/tracks/window.hpp"

#include "model/hardware/gpu_models.hpp"

namespace gpusleuth::analysis {
namespace {

// In bytes a second. An unknown link is taken to lie between Gen3 and Gen4 x16.
double pcie_capacity(const GpuValues& values, std::string_view model) {
  constexpr double kPerGen3Lane = 0.8e9;
  if (values[Signal::pcie_gen] >= 3 && values[Signal::pcie_width] >= 1) {
    return kPerGen3Lane * std::exp2(values[Signal::pcie_gen] - 3) * values[Signal::pcie_width];
  }
  if (const double gigabytes = describe_model(model).host_copy; gigabytes > 0) {
    return gigabytes * 1e9;
  }
  return 20e9;
}

void measure_gpu(const GpuValues& values, const HostValues& host, std::string_view model, Measures& out) {
  // A node's RDMA traffic is shared among up to eight GPUs, and matters at a lower rate than NVLink's.
  constexpr double kRdmaWeight = 0.5;
  out[Measure::util] = utilization_of(values);
  out[Measure::sm] = values[Signal::sm_active];
  out[Measure::tensor] = values[Signal::tensor_active];
  if (values.has(Signal::graphics_active)) {
    out[Measure::idle] = 1 - (out[Measure::util] / 100);
  }
  out[Measure::fp32] = values[Signal::fp32_active];
  out[Measure::fp64] = values[Signal::fp64_active];
  out[Measure::dram] = values[Signal::dram_active];
  if (const double bytes = std::fmax(values[Signal::pcie_rx_bytes], values[Signal::pcie_tx_bytes]); is_known(bytes)) {
    out[Measure::pcie_load] = bytes / pcie_capacity(values, model);
  }
  out[Measure::link_rate] = std::fmax(std::fmax(values[Signal::nvlink_tx_bytes], values[Signal::nvlink_rx_bytes]),
                                      host[Signal::rdma_bytes] * kRdmaWeight) /
                            1e9;
  // A port can be paused for traffic other than RDMA's.
  constexpr double kLeastRdmaBytes = 1e8;
  if (host[Signal::rdma_bytes] >= kLeastRdmaBytes) {
    out[Measure::rdma_paused] = host[Signal::rdma_paused];
  }
}

// Where the job's own figures are known, another program's trouble is not taken for the job's.
void measure_host(const HostValues& values, Measures& out) {
  constexpr double kFewFaults = 5;
  const double faults = values[Signal::job_major_faults];
  if (values[Signal::job_limit_hits] > 0) {
    out[Measure::paging] = faults;
  } else if (values.has(Signal::job_limit_hits)) {
    out[Measure::paging] = 0;
  }
  if (is_unknown_or_at_least(faults, kFewFaults)) {
    out[Measure::memory_stall] = values[Signal::memory_pressure];
    out[Measure::swap_in] = values[Signal::swap_in];
  }
  const bool job_needs_little_cpu = values[Signal::job_busiest_thread] < 0.5 && values[Signal::job_cores] < 1;
  out[Measure::throttled_periods] = values[Signal::job_throttled];
  out[Measure::network_load] = values[Signal::network_load];
  out[Measure::job_io_wait] = values[Signal::job_io_wait];
  out[Measure::io_pressure] = values[Signal::io_pressure];
  out[Measure::iowait] = values[Signal::cpu_iowait];
  out[Measure::disk_latency] = latency_under_load(values);
  out[Measure::cpu_load] = values[Signal::job_cores] / values[Signal::job_allowed_cores];
  if (!job_needs_little_cpu) {
    out[Measure::cpu_load] = std::fmax(out[Measure::cpu_load], values[Signal::cpu_busy]);
  }
}

// Works out what may explain the time in which the GPU waits. Call it after measure_gpu().
void measure_waiting(const GpuValues& values, const HostValues& host, Measures& out) {
  // The speed of a copy from pageable memory, in bytes per second. The driver passes it through a buffer of its own, on
  // the calling thread, so a faster link does not help.
  constexpr double kPageableBytes = 10e9;
  constexpr double kFewestBytes = 2e9;
  const double busy = out[Measure::util] / 100;
  const double thread = host[Signal::job_busiest_thread];
  // A thread spins while it waits for the GPU, so as much of its time as the GPU was busy proves nothing.
  out[Measure::busiest_thread] = thread;
  if (busy < 1 && is_known(thread)) {
    out[Measure::busiest_thread] = std::max(thread - busy, 0.0) / (1 - busy);
  }
  const double bytes = std::fmax(values[Signal::pcie_rx_bytes], values[Signal::pcie_tx_bytes]);
  if (is_known(bytes) && busy < 1) {
    out[Measure::slow_copies] = 0;
    if (bytes >= kFewestBytes && is_unknown_or_at_least(thread, 0.5)) {
      out[Measure::slow_copies] = std::min(bytes / kPageableBytes / (1 - busy), 1.0);
    }
  }
}

}  // namespace

double utilization_of(const GpuValues& gpu) {
  // The profiling fields read 0 on a busy GPU when their samples are too close together.
  const bool counters_fail = gpu[Signal::graphics_active] == 0 && gpu[Signal::gpu_util] >= 50;
  if (gpu.has(Signal::graphics_active) && !counters_fail) {
    return 100 * gpu[Signal::graphics_active];
  }
  if (gpu.has(Signal::gpu_util)) {
    return gpu[Signal::gpu_util];
  }
  return 100 * gpu[Signal::sm_active];
}

bool is_unheld(const GpuValues& gpu) {
  // The driver keeps a little for itself, and a screen takes some.
  constexpr double kUnheldMib = 256;
  return gpu[Signal::fb_used] < kUnheldMib && is_unknown_or_below(utilization_of(gpu), kQuietUtil);
}

double latency_under_load(const HostValues& disk) {
  constexpr double kStalled = 1000;
  if (!disk.has(Signal::disk_busy)) {
    return kUnknown;
  }
  if (disk[Signal::disk_busy] < 0.8) {
    return 0;
  }
  if (!disk.has(Signal::disk_latency) && disk[Signal::disk_queue] >= 1) {
    return kStalled;
  }
  return disk[Signal::disk_latency];
}

Measures compute_measures(const GpuValues& gpu, const HostValues& host, std::string_view gpu_model) {
  Measures out;
  measure_gpu(gpu, host, gpu_model, out);
  measure_host(host, out);
  measure_waiting(gpu, host, out);
  // A division by 0 measures nothing, and would spoil every mean that it enters.
  constexpr double kAbsurd = 1e15;
  for (size_t at = 0; at < static_cast<size_t>(Measure::count); ++at) {
    double& value = out[static_cast<Measure>(at)];
    if (std::abs(value) >= kAbsurd) {
      value = kUnknown;
    }
  }
  return out;
}

}  // namespace gpusleuth::analysis
