#include "formats/system/procfs.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "formats/system/key_values.hpp"

namespace gpusleuth {
namespace {

// USER_HZ, which is the same on every architecture that has GPUs.
constexpr double kTicksPerSecond = 100;
// diskstats counts these whatever the device's own sector size.
constexpr double kSectorBytes = 512;

// The numbers of a line by position. Older kernels have fewer.
class Columns {
 public:
  explicit Columns(std::string_view line) {
    for (auto& value : values_) {
      value = parse_number<double>(consume_word(line));
    }
  }
  std::optional<double> operator[](size_t index) const { return values_.at(index); }

 private:
  std::array<std::optional<double>, 16> values_;
};

}  // namespace

Status parse_proc_stat(std::string_view text, Samples& samples) {
  constexpr std::array<std::string_view, 8> kModes{"user",   "nice", "system",  "idle",
                                                   "iowait", "irq",  "softirq", "steal"};
  const Columns ticks(find_value(text, "cpu").value_or(""));
  if (!ticks[3]) {
    return fail("no line for all CPUs");
  }
  for (size_t i = 0; i < kModes.size(); ++i) {
    add(samples, Metric::host_cpu_seconds, divided(ticks[i], kTicksPerSecond), kModes.at(i));
  }
  double cpus = 0;
  for (size_t at = text.find("\ncpu"); at != std::string_view::npos; at = text.find("\ncpu", at + 1)) {
    ++cpus;
  }
  if (cpus > 0) {
    add(samples, Metric::host_cpus, cpus);
  }
  add(samples, Metric::host_boot_time, find_number(text, "btime"));
  add(samples, Metric::host_context_switches, find_number(text, "ctxt"));
  add(samples, Metric::host_tasks, find_number(text, "procs_running"), "running");
  add(samples, Metric::host_tasks, find_number(text, "procs_blocked"), "blocked");
  return {};
}

Status parse_loadavg(std::string_view text, Samples& samples) {
  const Columns load(text);
  if (!load[0] || !load[1] || !load[2]) {
    return fail("fewer than three averages");
  }
  add(samples, Metric::host_load, load[0], "1m");
  add(samples, Metric::host_load, load[1], "5m");
  add(samples, Metric::host_load, load[2], "15m");
  return {};
}

Status parse_meminfo(std::string_view text, Samples& samples) {
  constexpr auto kLines = std::to_array<std::pair<std::string_view, Metric>>({
      {"MemTotal", Metric::host_memory_total},
      {"MemFree", Metric::host_memory_free},
      {"MemAvailable", Metric::host_memory_available},
      {"Buffers", Metric::host_memory_buffers},
      {"Cached", Metric::host_memory_cached},
      {"Slab", Metric::host_memory_slab},
      {"Committed_AS", Metric::host_memory_committed},
      {"Active", Metric::host_memory_active},
      {"Inactive", Metric::host_memory_inactive},
      {"Dirty", Metric::host_memory_dirty},
      {"Shmem", Metric::host_memory_shared},
      {"SwapTotal", Metric::host_swap_total},
      {"SwapFree", Metric::host_swap_free},
  });
  const auto bytes = [&](std::string_view key) { return scaled(find_number(text, key), 1024); };
  std::optional<double> used = bytes("MemTotal");
  if (!used) {
    return fail("no MemTotal");
  }
  for (const auto& [key, metric] : kLines) {
    add(samples, metric, bytes(key));
  }
  for (const std::string_view key : {"MemFree", "Buffers", "Cached", "Slab"}) {
    const auto part = bytes(key);
    if (used && part) {
      used = std::max(0.0, *used - *part);
    } else {
      used = std::nullopt;
    }
  }
  add(samples, Metric::host_memory_used, used);
  return {};
}

Status parse_vmstat(std::string_view text, Samples& samples) {
  add(samples, Metric::host_swapped_in, find_number(text, "pswpin"));
  add(samples, Metric::host_swapped_out, find_number(text, "pswpout"));
  add(samples, Metric::host_major_faults, find_number(text, "pgmajfault"));
  add(samples, Metric::host_oom_kills, find_number(text, "oom_kill"));
  return {};
}

Status parse_net_dev(std::string_view text, Samples& samples) {
  for (const std::string_view line : split_lines(text)) {
    const size_t colon = line.rfind(':');
    if (colon == std::string_view::npos) {
      continue;
    }
    const std::string_view device = trim(line.substr(0, colon));
    const Columns counts(line.substr(colon + 1));
    if (!counts[15]) {
      return fail("{} has fewer than 16 counters", device);
    }
    const auto both_ways = [&](Metric metric, size_t received, size_t sent) {
      add(samples, metric, counts[received], device, "receive");
      add(samples, metric, counts[sent], device, "transmit");
    };
    both_ways(Metric::network_bytes, 0, 8);
    both_ways(Metric::network_packets, 1, 9);
    both_ways(Metric::network_errors, 2, 10);
    both_ways(Metric::network_drops, 3, 11);
    both_ways(Metric::network_compressed, 6, 15);
    add(samples, Metric::network_multicast, counts[7], device);
  }
  return {};
}

Status parse_diskstats(std::string_view text, const std::function<bool(std::string_view)>& wanted, Samples& samples) {
  constexpr auto kOperations =
      std::to_array<std::pair<std::string_view, size_t>>({{"read", 0}, {"write", 4}, {"discard", 11}});
  for (std::string_view line : split_lines(text)) {
    consume_word(line);
    consume_word(line);
    const std::string_view device = consume_word(line);
    if (device.empty() || !wanted(device)) {
      continue;
    }
    const Columns counts(line);
    if (!counts[10]) {
      return fail("{} has fewer than 11 counters", device);
    }
    if (counts[0] == 0 && counts[4] == 0 && counts[8] == 0) {
      continue;
    }
    for (const auto& [operation, first] : kOperations) {
      add(samples, Metric::disk_operations, counts[first], device, operation);
      add(samples, Metric::disk_bytes, scaled(counts[first + 2], kSectorBytes), device, operation);
      add(samples, Metric::disk_wait_seconds, divided(counts[first + 3], 1000), device, operation);
    }
    add(samples, Metric::disk_in_flight, counts[8], device);
    add(samples, Metric::disk_busy_seconds, divided(counts[9], 1000), device);
    add(samples, Metric::disk_queue_seconds, divided(counts[10], 1000), device);
  }
  return {};
}

std::vector<Pressure> parse_pressure(std::string_view text) {
  std::vector<Pressure> pressures;
  for (const std::string_view tasks : {"some", "full"}) {
    if (const auto line = find_value(text, tasks)) {
      pressures.push_back(
          {tasks, divided(find_assigned(*line, "total"), 1e6), divided(find_assigned(*line, "avg10"), 100)});
    }
  }
  return pressures;
}

}  // namespace gpusleuth
