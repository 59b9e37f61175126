// The figures that a cause is shown with.

#include "analysis/causes/advice.hpp"
#include "base/text.hpp"

namespace gpusleuth::analysis {
namespace {

using enum Signal;
using Id = FindingId;

struct Figure {
  Signal signal;
  std::string_view form;  // {} stands for the value, with its unit
};

std::string format_reading(Signal signal, double value) {
  const std::string_view unit = info(signal).unit;
  if (unit == "0 to 1") {
    return fmt::format("{:.0f}%", value * 100);
  }
  if (unit == "bytes/s") {
    if (value >= 1e9) {
      return fmt::format("{:.1f} GB/s", value / 1e9);
    }
    return fmt::format("{:.{}f} MB/s", value / 1e6, value < 1e7 ? 1 : 0);
  }
  const std::string number =
      value < 10 && unit != "%" ? fmt::format("{:.2g}", std::round(value * 100) / 100) : fmt::format("{:.0f}", value);
  if (unit.empty() || unit.ends_with("/s")) {
    return number;
  }
  return fmt::format("{}{}{}", number, unit == "%" ? "" : " ", unit);
}

std::string list(const Values& means, std::initializer_list<Figure> figures) {
  std::vector<std::string> parts;
  for (const Figure& figure : figures) {
    if (means.has(figure.signal)) {
      const auto [before, after] = cut(figure.form, "{}");
      parts.push_back(fmt::format("{}{}{}", before, format_reading(figure.signal, means[figure.signal]), after));
    }
  }
  return join(parts, ", ");
}

std::string labelled(const std::string& label, const std::string& text) {
  if (text.empty() || label.empty()) {
    return label + text;
  }
  return fmt::format("{}: {}", label, text);
}

std::vector<std::string> storage_evidence(const Situation& s) {
  std::string disk = s.disk.name;
  if (!s.disk.trait(traits::kDiskType).empty()) {
    disk += fmt::format(" ({})", s.disk.trait(traits::kDiskType));
  }
  const std::string mount = s.job.trait(traits::kDataMount);
  std::vector<std::string> lines;
  if (!mount.empty()) {
    const bool is_its_disk = s.job.trait(traits::kDataDisk) == s.disk.name;
    lines.push_back(
        fmt::format("its files are under {}, on {}", mount, is_its_disk ? disk : s.job.trait(traits::kDataDisk)));
    disk = is_its_disk ? s.disk.name : "";
  } else if (!s.disk.trait(traits::kMounts).empty()) {
    disk += " at " + s.disk.trait(traits::kMounts);
  }
  lines.push_back(list(s.means, {{job_io_wait, "{} of the job's active threads wait for I/O"},
                                 {job_read_bytes, "it reads {}"},
                                 {cpu_iowait, "iowait {}"},
                                 {io_pressure, "I/O pressure {}"}}));
  if (!disk.empty()) {
    std::string device = list(s.means, {{disk_busy, "busy {}"},
                                        {disk_latency, "latency {}"},
                                        {disk_queue, "queue {}"},
                                        {disk_read_bytes, "reads {}"},
                                        {disk_write_bytes, "writes {}"}});
    if (is_known(s.read_size()) && !s.mostly_writes()) {
      device += fmt::format("; {}, of {:.0f} KiB", s.has_small_reads() ? "small random reads" : "streaming reads",
                            s.read_size() / 1024);
    }
    lines.push_back(labelled(disk, device));
  }
  if (const std::string cap = s.job.trait(traits::kDataCap); !cap.empty()) {
    lines.push_back("its cgroup may read only " + cap);
  }
  if (const std::string rival = s.job.trait(traits::kRival); !rival.empty()) {
    lines.push_back("it competes with " + rival);
  }
  return lines;
}

// Empty without RoCE. InfiniBand ports have ECN's counters too, which stay at 0.
std::string congestion_evidence(const Values& means) {
  if (!means.has(rdma_pauses) && !(means[rdma_ecn_marks] > 0)) {
    return "";
  }
  return labelled("RoCE", list(means, {{rdma_paused, "the worst port is paused for {} of the time"},
                                       {rdma_pauses, "{} pause frames a second"},
                                       {rdma_ecn_marks, "{} ECN marks and congestion notices a second"}}));
}

std::vector<std::string> host_evidence(Id cause, const Situation& s) {
  switch (cause) {
    case Id::cause_storage_bound:
      return storage_evidence(s);
    case Id::cause_memory_pressure:
      return {list(s.means, {{job_major_faults, "the job has {} major faults a second"},
                             {job_memory_limit, "its limit is {}"},
                             {memory_pressure, "memory pressure {}"},
                             {swap_in, "{} pages swapped in a second"},
                             {memory_available, "{} available"}})};
    case Id::cause_network_bound:
      return {
          list(s.means,
               {{network_load, "link in use {}"}, {network_rx_bytes, "receives {}"}, {network_tx_bytes, "sends {}"}})};
    case Id::cause_cpu_bound:
    case Id::cause_starved:
      return {list(s.means, {{job_busiest_thread, "busiest thread {}"},
                             {job_cores, "the job uses {} CPUs"},
                             {job_allowed_cores, "may use {}"},
                             {job_throttled, "out of quota in {} of periods"},
                             {cpu_busy, "host CPUs {} busy"},
                             {cpu_iowait, "iowait {}"}})};
    case Id::cause_comm_bound:
      return {list(s.means, {{nvlink_tx_bytes, "NVLink or xGMI sends {}"},
                             {nvlink_rx_bytes, "receives {}"},
                             {rdma_bytes, "the node's RDMA carries {}"}}),
              congestion_evidence(s.means)};
    case Id::cause_hang:
      return {congestion_evidence(s.means)};
    case Id::cause_transfer_bound:
      return {list(s.means, {{pcie_rx_bytes, "PCIe carries {} to the GPU"},
                             {pcie_tx_bytes, "{} from it"},
                             {pcie_gen, "Gen{}"},
                             {pcie_width, "x{}"}})};
    case Id::cause_tensor_unused:
      return {list(s.means, {{fp32_active, "FP32 units {}"}, {fp64_active, "FP64 units {}"}})};
    case Id::cause_throttled:
      return {list(s.means, {{gpu_temp, "{}"}, {sm_clock, "clock {}"}, {max_sm_clock, "of at most {}"}})};
    case Id::cause_idle:
      return {list(s.means, {{fb_used, "it holds {}"}})};
    default:
      return {};
  }
}

}  // namespace

std::vector<std::string> evidence_for(FindingId cause, const Situation& situation) {
  std::vector<std::string> lines = host_evidence(cause, situation);
  Values means = situation.means;
  means[gpu_util] = utilization_of(means);
  means[memory_util] = means.has(dram_active) ? kUnknown : means[memory_util];
  lines.insert(lines.begin(), list(means, {{gpu_util, "utilisation {}"},
                                           {sm_active, "SMs {}"},
                                           {tensor_active, "tensor cores {}"},
                                           {dram_active, "memory bandwidth {}"},
                                           {memory_util, "memory busy {}"},
                                           {power, "{}"}}));
  std::erase(lines, "");
  return lines;
}

}  // namespace gpusleuth::analysis
