#pragma once

// What the decision tree asks about. Each is made from a window's signals, by whichever of them were recorded.

#include "analysis/tracks/window.hpp"

namespace gpusleuth::analysis {

// Short pauses are how a lossless network works. From this share of the time, they hold collectives up.
inline constexpr double kSignificantPauseShare = 0.2;

// A measure is a share from 0 to 1 unless it says otherwise. Saved states know these by their number, so a new one goes
// last.
enum class Measure : uint8_t {
  util,        // in percent
  slowed,      // share of the time in which heat or the power brake held a working GPU's clock down
  clock_loss,  // by how much the clock is below the best that it has kept under load
  held_back,   // share of its time that a slower GPU of its job costs it
  spinning,    // 1 if its kernels run without doing work
  sm,
  tensor,
  fp64,
  dram,
  pcie_load,
  link_rate,  // GB/s to or from other GPUs
  paging,     // major faults per second, while the job is at its memory limit
  memory_stall,
  swap_in,  // pages per second
  throttled_periods,
  network_load,
  job_io_wait,
  io_pressure,
  iowait,
  disk_latency,  // in ms, while the disk is nearly always busy
  cpu_load,
  busiest_thread,  // the least share of the GPU's waiting in which that thread ran
  fp32,
  idle,         // share of the time in which no kernel ran, where that is measured and not sampled
  slow_copies,  // share of the GPU's waiting that its copies would take from pageable memory
  rdma_paused,  // share of the time in which the switch kept a RoCE port from sending, while the node used RDMA
  count,
};

using Measures = Numbers<Measure, static_cast<size_t>(Measure::count)>;
using MeasureMeans = CompactMeans<Measure, static_cast<size_t>(Measure::count)>;

// Returns the utilisation in percent, or kUnknown. GR_ENGINE_ACTIVE is preferred, since it covers the whole interval,
// while NVML's utilisation covers only a fraction of a second.
double utilization_of(const GpuValues& gpu);

// Whether it is known that no job has the GPU.
bool is_unheld(const GpuValues& gpu);

// Returns the latency in ms of a disk that is nearly always busy, and 0 for any other. A disk that has requests and
// completes none has stalled, and gets a high figure.
double latency_under_load(const HostValues& disk);

// Works out the measures that one window's readings give. `gpu` is all unknown where there is no GPU. `host` joins the
// host's values with its job's and a disk's.
Measures compute_measures(const GpuValues& gpu, const HostValues& host, std::string_view gpu_model);

}  // namespace gpusleuth::analysis
