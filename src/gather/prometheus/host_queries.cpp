#include "gather/prometheus/host_queries.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "model/readings/ecn_counters.hpp"

namespace gpusleuth::gather {
namespace {

using enum Signal;

// <name matchers> stands for a series, and [name matchers] for its rate. A row counts if all its series exist.
// clang-format off
constexpr auto kQueries = std::to_array<std::pair<Signal, std::string_view>>({
    {cpus,             R"(count without (cpu, mode) (<node_cpu_seconds_total mode="idle">))"},
    {cpu_busy,         R"(1 - sum without (cpu, mode) ([node_cpu_seconds_total mode=~"idle|iowait"]) / sum without (cpu, mode) ([node_cpu_seconds_total]))"},
    {cpu_iowait,       R"(sum without (cpu, mode) ([node_cpu_seconds_total mode="iowait"]) / sum without (cpu, mode) ([node_cpu_seconds_total]))"},
    {io_pressure,      R"([node_pressure_io_waiting_seconds_total])"},
    {memory_pressure,  R"([node_pressure_memory_waiting_seconds_total])"},
    {memory_available, R"(<node_memory_MemAvailable_bytes> / 1048576)"},
    {swap_in,          R"([node_vmstat_pswpin])"},
    {network_rx_bytes, R"(max without (device) ([node_network_receive_bytes_total $NIC]))"},
    {network_tx_bytes, R"(max without (device) ([node_network_transmit_bytes_total $NIC]))"},
    {network_load,     R"(max without (device) ([node_network_receive_bytes_total $NIC] / (<node_network_speed_bytes $NIC> > 0)))"},
    {network_load,     R"(max without (device) ([node_network_transmit_bytes_total $NIC] / (<node_network_speed_bytes $NIC> > 0)))"},
    {rdma_bytes,       R"(sum without (device, port) ([node_infiniband_port_data_transmitted_bytes_total]))"},
    {disk_busy,        R"([node_disk_io_time_seconds_total $DISK] > 0)"},
    {disk_queue,       R"([node_disk_io_time_weighted_seconds_total $DISK] > 0)"},
    {disk_reads,       R"([node_disk_reads_completed_total $DISK] > 0)"},
    {disk_read_bytes,  R"([node_disk_read_bytes_total $DISK] > 0)"},
    {disk_write_bytes, R"([node_disk_written_bytes_total $DISK] > 0)"},
    {disk_latency,     R"(1000 * ([node_disk_read_time_seconds_total $DISK] + [node_disk_write_time_seconds_total $DISK]) / ([node_disk_reads_completed_total $DISK] + [node_disk_writes_completed_total $DISK] > 0))"},

    {cpus,             R"(<gpusleuth_host_cpus>)"},
    {cpu_busy,         R"(1 - sum without (mode) ([gpusleuth_host_cpu_seconds_total mode=~"idle|iowait"]) / sum without (mode) ([gpusleuth_host_cpu_seconds_total]))"},
    {cpu_iowait,       R"(sum without (mode) ([gpusleuth_host_cpu_seconds_total mode="iowait"]) / sum without (mode) ([gpusleuth_host_cpu_seconds_total]))"},
    {io_pressure,      R"([gpusleuth_host_pressure_stalled_seconds_total resource="io",tasks="some"])"},
    {memory_pressure,  R"([gpusleuth_host_pressure_stalled_seconds_total resource="memory",tasks="some"])"},
    {memory_available, R"(<gpusleuth_host_memory_available_bytes> / 1048576)"},
    {swap_in,          R"([gpusleuth_host_swap_in_pages_total])"},
    {network_rx_bytes, R"(max without (device) ([gpusleuth_host_network_bytes_total direction="receive",$NIC]))"},
    {network_tx_bytes, R"(max without (device) ([gpusleuth_host_network_bytes_total direction!="receive",$NIC]))"},
    {network_load,     R"(max without (device) (max without (direction) ([gpusleuth_host_network_bytes_total $NIC]) / max without (duplex) (<gpusleuth_host_network_speed_bytes_per_second $NIC> > 0)))"},
    {rdma_bytes,       R"(max without (direction) (sum without (device, port) ([gpusleuth_rdma_port_bytes_total])))"},
    {rdma_pauses,      R"(sum without (device, port, priority, direction) ([gpusleuth_rdma_port_pause_frames_total]))"},
    {rdma_paused,      R"(clamp_max(max without (device, port, priority, direction) ([gpusleuth_rdma_port_paused_seconds_total direction="receive"]), 1))"},
    {rdma_ecn_marks,   R"(sum without (device, port, name) ([gpusleuth_rdma_port_congestion_events_total $ECN]))"},
    {disk_busy,        R"([gpusleuth_host_disk_busy_seconds_total $DISK] > 0)"},
    {disk_queue,       R"([gpusleuth_host_disk_queue_seconds_total $DISK] > 0)"},
    {disk_reads,       R"([gpusleuth_host_disk_operations_total operation="read",$DISK] > 0)"},
    {disk_read_bytes,  R"([gpusleuth_host_disk_bytes_total operation="read",$DISK] > 0)"},
    {disk_write_bytes, R"([gpusleuth_host_disk_bytes_total operation="write",$DISK] > 0)"},
    {disk_latency,     R"(1000 * sum without (operation) ([gpusleuth_host_disk_wait_seconds_total $DISK]) / (sum without (operation) ([gpusleuth_host_disk_operations_total $DISK]) > 0))"},
});
// clang-format on

std::string with_placeholder_filled(std::string_view matchers) {
  const auto [before, kind] = cut(matchers, "$");
  if (kind == "ECN") {
    return fmt::format(R"({}name=~"{}")", before, join(split_words(kReceivedEcnCounters), "|"));
  }
  if (kind == "NIC") {
    return fmt::format(R"({}device!~"lo|(veth|cali|lxc|docker|br|cni|tap|tun|vnet).*")", before);
  }
  if (kind == "DISK") {
    return fmt::format(R"({}device!~"loop.*")", before);
  }
  return std::string(before);
}

}  // namespace

std::vector<HostQuery> host_queries(const std::set<std::string>& names, const std::string& matchers, double step) {
  // A rate takes two scrapes, which may be a minute apart.
  const double window = std::max(std::ceil(step), 125.0);
  std::vector<HostQuery> queries;
  for (auto [signal, rest] : kQueries) {
    std::string promql;
    bool is_there = true;
    for (size_t at = 0; (at = rest.find_first_of("<[")) != std::string_view::npos;) {
      const bool is_rate = rest[at] == '[';
      const auto [inside, after] = cut(rest.substr(at + 1), is_rate ? "]" : ">");
      const auto [name, own] = cut(inside, " ");
      const std::string series = fmt::format("{}{{{}{}}}", name, matchers, with_placeholder_filled(own));
      promql += rest.substr(0, at);
      if (is_rate) {
        promql += fmt::format("rate({}[{}s])", series, window);
      } else {
        promql += series;
      }
      is_there = is_there && names.contains(std::string(name));
      rest = after;
    }
    if (is_there) {
      queries.push_back({signal, promql.append(rest)});
    }
  }
  return queries;
}

}  // namespace gpusleuth::gather
