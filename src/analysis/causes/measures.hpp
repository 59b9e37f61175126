#pragma once

// What the decision tree asks about. Each is made from a window's signals, by whichever of them were recorded.

#include "analysis/tracks/window.hpp"

namespace gpusleuth::analysis {

// Short pauses are how a lossless network works. From this share of the time, they hold collectives up.
inline constexpr double kTellingPauseShare = 0.2;

// Saved states know these by their place, so a new one goes last.
enum class Measure : uint8_t {
  util,
  slowed,  // share of the time in which heat or the power brake held a working GPU's clock down
  clock_loss,
  held_back,  // share of its time that a slower GPU of its job costs it
  spinning,
  sm,
  tensor,
  fp64,
  dram,
  pcie_load,
  link_rate,
  paging,
  memory_stall,
  swap_in,
  throttled_periods,
  network_load,
  job_io_wait,
  io_pressure,
  iowait,
  disk_latency,
  cpu_load,
  busiest_thread,  // its share of the time in which the GPU waits, at the least
  fp32,
  idle,         // share of the time in which no kernel ran, where that is measured and not sampled
  slow_copies,  // share of the GPU's waiting that its copies would take from pageable memory
  rdma_paused,  // share of the time in which the switch kept a RoCE port from sending, while the node used RDMA
  count,
};

using Measures = Numbers<Measure, static_cast<size_t>(Measure::count)>;
using MeasureMeans = CompactMeans<Measure, static_cast<size_t>(Measure::count)>;

// In percent. GR_ENGINE_ACTIVE comes first: it covers the whole interval, and NVML's utilisation a fraction of a
// second.
double utilization_of(const GpuValues& gpu);

// Whether it is known that no job has the GPU.
bool is_unheld(const GpuValues& gpu);

// Of a disk that is nearly always busy, in ms. One that completes nothing has stalled.
double latency_under_load(const HostValues& disk);

// `gpu` is all unknown where there is none. `host` joins the host's values with its job's and a disk's.
Measures measure(const GpuValues& gpu, const HostValues& host, std::string_view gpu_model);

}  // namespace gpusleuth::analysis
