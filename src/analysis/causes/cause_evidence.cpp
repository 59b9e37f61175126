// The figures that are shown as the evidence for a cause.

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
    const int decimals = value < 1e7 ? 1 : 0;
    return fmt::format("{:.{}f} MB/s", value / 1e6, decimals);
  }
  if (unit == "%") {
    return fmt::format("{:.0f}%", value);
  }
  std::string text = fmt::format("{:.0f}", value);
  if (value < 10) {
    text = fmt::format("{:.2g}", std::round(value * 100) / 100);
  }
  // The sentence around a rate names its unit.
  if (!unit.empty() && !unit.ends_with("/s")) {
    text += fmt::format(" {}", unit);
  }
  return text;
}

// Lists those of the figures that were recorded, separated by commas.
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

std::vector<std::string> storage_evidence(const CauseDetails& details) {
  std::string disk = details.disk.name;
  if (!details.disk.trait(traits::kDiskType).empty()) {
    disk += fmt::format(" ({})", details.disk.trait(traits::kDiskType));
  }
  const std::string mount = details.job.trait(traits::kDataMount);
  std::vector<std::string> lines;
  if (!mount.empty()) {
    const std::string data_disk = details.job.trait(traits::kDataDisk);
    if (data_disk == details.disk.name) {
      lines.push_back(fmt::format("its files are under {}, on {}", mount, disk));
      disk = details.disk.name;
    } else {
      // The disk whose readings we have is not the job's, so they are left out.
      lines.push_back(fmt::format("its files are under {}, on {}", mount, data_disk));
      disk.clear();
    }
  } else if (!details.disk.trait(traits::kMounts).empty()) {
    disk += " at " + details.disk.trait(traits::kMounts);
  }
  lines.push_back(list(details.means, {{job_io_wait, "{} of the job's active threads wait for I/O"},
                                       {job_read_bytes, "it reads {}"},
                                       {cpu_iowait, "iowait {}"},
                                       {io_pressure, "I/O pressure {}"}}));
  if (!disk.empty()) {
    std::string device = list(details.means, {{disk_busy, "busy {}"},
                                              {disk_latency, "latency {}"},
                                              {disk_queue, "queue {}"},
                                              {disk_read_bytes, "reads {}"},
                                              {disk_write_bytes, "writes {}"}});
    if (is_known(details.read_size()) && !details.mostly_writes()) {
      const std::string_view pattern = details.has_small_reads() ? "small random reads" : "streaming reads";
      device += fmt::format("; {}, of {:.0f} KiB", pattern, details.read_size() / 1024);
    }
    lines.push_back(labelled(disk, device));
  }
  if (const std::string cap = details.job.trait(traits::kDataCap); !cap.empty()) {
    lines.push_back("its cgroup may read only " + cap);
  }
  if (const std::string rival = details.job.trait(traits::kCompetitor); !rival.empty()) {
    lines.push_back("it competes with " + rival);
  }
  return lines;
}

// Empty without RoCE. InfiniBand ports have ECN's counters too, which stay at 0.
std::string congestion_evidence(const Values& means) {
  const bool has_roce = means.has(rdma_pauses) || means[rdma_ecn_marks] > 0;
  if (!has_roce) {
    return "";
  }
  return labelled("RoCE", list(means, {{rdma_paused, "the worst port is paused for {} of the time"},
                                       {rdma_pauses, "{} pause frames a second"},
                                       {rdma_ecn_marks, "{} ECN marks and congestion notices a second"}}));
}

std::vector<std::string> host_evidence(Id cause, const CauseDetails& details) {
  switch (cause) {
    case Id::cause_storage_bound:
      return storage_evidence(details);
    case Id::cause_memory_pressure:
      return {list(details.means, {{job_major_faults, "the job has {} major faults a second"},
                                   {job_memory_limit, "its limit is {}"},
                                   {memory_pressure, "memory pressure {}"},
                                   {swap_in, "{} pages swapped in a second"},
                                   {memory_available, "{} available"}})};
    case Id::cause_network_bound:
      return {
          list(details.means,
               {{network_load, "link in use {}"}, {network_rx_bytes, "receives {}"}, {network_tx_bytes, "sends {}"}})};
    case Id::cause_cpu_bound:
    case Id::cause_starved:
      return {list(details.means, {{job_busiest_thread, "busiest thread {}"},
                                   {job_cores, "the job uses {} CPUs"},
                                   {job_allowed_cores, "may use {}"},
                                   {job_throttled, "the CPU quota ran out in {} of its periods"},
                                   {cpu_busy, "host CPUs {} busy"},
                                   {cpu_iowait, "iowait {}"}})};
    case Id::cause_comm_bound:
      return {list(details.means, {{nvlink_tx_bytes, "NVLink or xGMI sends {}"},
                                   {nvlink_rx_bytes, "receives {}"},
                                   {rdma_bytes, "the node's RDMA carries {}"}}),
              congestion_evidence(details.means)};
    case Id::cause_hang:
      return {congestion_evidence(details.means)};
    case Id::cause_transfer_bound:
      return {list(details.means, {{pcie_rx_bytes, "PCIe carries {} to the GPU"},
                                   {pcie_tx_bytes, "{} from it"},
                                   {pcie_gen, "Gen{}"},
                                   {pcie_width, "x{}"}})};
    case Id::cause_tensor_unused:
      return {list(details.means, {{fp32_active, "FP32 units {}"}, {fp64_active, "FP64 units {}"}})};
    case Id::cause_throttled:
      return {list(details.means, {{gpu_temp, "{}"}, {sm_clock, "clock {}"}, {max_sm_clock, "of at most {}"}})};
    case Id::cause_idle:
      return {list(details.means, {{fb_used, "it holds {} of GPU memory"}})};
    default:
      return {};
  }
}

}  // namespace

std::vector<std::string> evidence_for(FindingId cause, const CauseDetails& details) {
  std::vector<std::string> lines = host_evidence(cause, details);
  Values means = details.means;
  means[gpu_util] = utilization_of(means);
  if (means.has(dram_active)) {
    means[memory_util] = kUnknown;
  }
  lines.insert(lines.begin(), list(means, {{gpu_util, "utilisation {}"},
                                           {sm_active, "SM activity {}"},
                                           {tensor_active, "tensor cores {}"},
                                           {dram_active, "memory bandwidth {}"},
                                           {memory_util, "memory busy {}"},
                                           {power, "{}"}}));
  std::erase(lines, "");
  return lines;
}

}  // namespace gpusleuth::analysis
