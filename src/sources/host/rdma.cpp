#include <algorithm>
#include <cerrno>

#include "model/readings/ecn_counters.hpp"
#include "sources/host/host_readers.hpp"

namespace gpusleuth {
namespace {

constexpr std::string_view kErrorCounters =
    "symbol_error link_error_recovery link_downed port_rcv_errors port_rcv_remote_physical_errors "
    "port_rcv_switch_relay_errors port_rcv_constraint_errors port_xmit_constraint_errors port_xmit_discards "
    "local_link_integrity_errors excessive_buffer_overrun_errors VL15_dropped "
    "out_of_buffer out_of_sequence packet_seq_err local_ack_timeout_err implied_nak_seq_err rnr_nak_retry_err "
    "req_cqe_error resp_cqe_error req_remote_access_errors resp_remote_access_errors req_transport_retries_exceeded "
    "rx_icrc_encapsulated rx_drops";

// These count congestion, as those of kReceivedEcnCounters do.
constexpr std::string_view kCongestionCounters = "port_xmit_wait np_cnp_sent tx_cnp_pkts cnpSent roce_adp_retrans";

// "4: ACTIVE" gives "ACTIVE".
std::string state_name(const std::string& text) { return std::string(trim(cut(text, ":").second)); }

// The sum of those that exist.
std::optional<double> sum_of(const Folder& folder, std::string_view names) {
  std::optional<double> sum;
  for (const std::string_view name : split_words(names)) {
    if (const std::optional<double> value = folder.number(name)) {
      sum = sum.value_or(0) + *value;
    }
  }
  return sum;
}

void read_port_counters(const Folder& port, const std::string& device, const std::string& number, Samples& samples) {
  const auto traffic = [&](Metric metric, std::string_view direction, std::string_view standard, double unit,
                           std::string_view vendor_specific) {
    auto value = scaled((port / "counters").number(standard), unit);
    if (!value) {
      value = sum_of(port / "hw_counters", vendor_specific);
    }
    add(samples, metric, value, device, number, direction);
  };
  // The standard counters count words of four bytes. EFA and irdma have only their own.
  traffic(Metric::rdma_port_bytes, "receive", "port_rcv_data", 4, "rx_bytes ip4InOctets ip6InOctets");
  traffic(Metric::rdma_port_bytes, "transmit", "port_xmit_data", 4, "tx_bytes ip4OutOctets ip6OutOctets");
  traffic(Metric::rdma_port_packets, "receive", "port_rcv_packets", 1, "rx_pkts");
  traffic(Metric::rdma_port_packets, "transmit", "port_xmit_packets", 1, "tx_pkts");

  const std::vector<std::string> standard = (port / "counters").list();
  const std::vector<std::string> vendor_specific = (port / "hw_counters").list();
  for (const auto& [metric, names] : {std::pair(Metric::rdma_port_errors, kErrorCounters),
                                      std::pair(Metric::rdma_port_congestion, kCongestionCounters),
                                      std::pair(Metric::rdma_port_congestion, kReceivedEcnCounters)}) {
    for (const std::string_view name : split_words(names)) {
      if (std::ranges::binary_search(standard, name)) {
        add(samples, metric, (port / "counters").number(name), device, number, name);
      } else if (std::ranges::binary_search(vendor_specific, name)) {
        add(samples, metric, (port / "hw_counters").number(name), device, number, name);
      }
    }
  }
}

}  // namespace

std::string interface_of_rdma_port(const Folder& device, const Folder& port) {
  if (std::string name = port.text("gid_attrs/ndevs/0"); !name.empty()) {
    return name;
  }
  const std::vector<std::string> names = (device / "device/net").list();
  if (names.size() == 1) {
    return names.front();
  }
  return "";
}

Status read_rdma(const Folder& root, Samples& samples) {
  const Folder devices = root / "sys/class/infiniband";
  const std::vector<std::string> names = devices.list();
  if (names.empty()) {
    return fail(Error{"no InfiniBand or RoCE device", ENOENT});
  }
  Status status;
  for (const std::string& name : names) {
    const Folder device = devices / name;
    for (const std::string& number : (device / "ports").list()) {
      const Folder port = device / "ports" / number;
      const std::string state = state_name(port.text("state"));
      if (state.empty()) {
        status = fail("{} cannot be read", port.path("state"));
        continue;
      }
      add(samples, Metric::rdma_port_info, 1, name, number, port.text("link_layer"), state,
          state_name(port.text("phys_state")), interface_of_rdma_port(device, port), device.text("fw_ver"));
      add(samples, Metric::rdma_port_active, state.starts_with("ACTIVE") ? 1 : 0, name, number);
      // A port that is down still prints a rate, of 10 or 40.
      if (state != "DOWN") {
        const auto gigabits = parse_number<double>(cut(port.text("rate"), " ").first);
        add(samples, Metric::rdma_port_rate, scaled(gigabits, 1e9 / 8), name, number);
      }
      read_port_counters(port, name, number, samples);
    }
  }
  return status;
}

}  // namespace gpusleuth
