#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/facts/facts.hpp"

namespace gpusleuth {

// How busy one GPU was, from its row in saved output of nvidia-smi, gpustat or a similar tool.
struct GpuUsage {
  std::optional<unsigned> index;
  std::optional<PciAddress> pci;
  std::optional<Number> busy_percent;
  std::optional<double> power_share;   // of its limit, from 0 to 1
  std::optional<double> memory_share;  // in use, from 0 to 1
  std::optional<double> memory_mib;    // in use
  std::vector<std::string> programs;   // that compute on it, where the table names them
  double graphics_mib = 0;             // held by programs that draw

  [[nodiscard]] Subject subject() const { return {.kind = "gpu", .pci = pci, .gpu = index}; }
};

// One process in the output of top.
struct ProcessUsage {
  std::string command;
  char state = 0;          // R runs, and D waits for a disk
  double cpu_percent = 0;  // of one CPU
  Evidence from;
};

// What top or free shows of a host.
struct HostUsage {
  // Percentages of all CPUs' time.
  std::optional<Number> cpu_busy;
  std::optional<Number> io_wait;
  // Shares of the host's memory, so the second can be above 1.
  std::optional<Number> memory_available;
  std::optional<Number> swap_used;
  std::vector<ProcessUsage> processes;  // the first rows
};

// How busy a node was at one moment, according to saved output. It can only give hints, so live nodes and scrapes,
// which have better data, make none.
struct UsageSnapshot {
  std::map<unsigned, GpuUsage> gpus;  // by index
  std::optional<HostUsage> host;

  // Replaces what was known of that GPU with its readings. One without an index counts as GPU 0.
  GpuUsage& set(const GpuFacts& gpu);
};

// Appends it. A host keeps its latest 16.
void add_usage_snapshot(Facts& facts, UsageSnapshot snapshot);

}  // namespace gpusleuth
