#include "sources/host/roce.hpp"

#include <cerrno>
#include <map>
#include <tuple>

#include "sources/host/host_readers.hpp"

namespace gpusleuth {
namespace {

// # stands for a priority from 0 to 7. A name without one counts the pauses of the whole link.
struct PauseCounter {
  Metric metric;
  std::string_view received;
  std::string_view sent;
};

// Each duration is in microseconds. Intel's drivers give none.
constexpr auto kPauseCounters = std::to_array<PauseCounter>({
    // mlx5_core
    {Metric::rdma_port_pauses, "rx_prio#_pause", "tx_prio#_pause"},
    {Metric::rdma_port_pauses, "rx_global_pause", "tx_global_pause"},
    {Metric::rdma_port_paused, "rx_prio#_pause_duration", "tx_prio#_pause_duration"},
    {Metric::rdma_port_paused, "rx_global_pause_duration", "tx_global_pause_duration"},
    // bnxt_en, under bnxt_re
    {Metric::rdma_port_pauses, "rx_pfc_ena_frames_pri#", "tx_pfc_ena_frames_pri#"},
    {Metric::rdma_port_pauses, "rx_pause_frames", "tx_pause_frames"},
    {Metric::rdma_port_paused, "pfc_pri#_rx_duration_us", "pfc_pri#_tx_duration_us"},
    // ice, under irdma
    {Metric::rdma_port_pauses, "rx_priority_#_xoff.nic", "tx_priority_#_xoff.nic"},
    {Metric::rdma_port_pauses, "link_xoff_rx.nic", "link_xoff_tx.nic"},
});

// What a counter counts: its metric, priority and direction.
using Meaning = std::tuple<Metric, std::string, std::string_view>;
using Meanings = std::map<std::string, Meaning, std::less<>>;

Meanings spell_out_counters() {
  constexpr unsigned kPriorities = 8;
  Meanings meanings;
  for (const PauseCounter& counter : kPauseCounters) {
    for (const auto& [name, direction] :
         {std::pair(counter.received, "receive"), std::pair(counter.sent, "transmit")}) {
      if (!contains(name, "#")) {
        meanings[std::string(name)] = {counter.metric, "all", direction};
        continue;
      }
      for (unsigned priority = 0; priority < kPriorities; ++priority) {
        const std::string digit = std::to_string(priority);
        meanings[join(split(name, '#'), digit)] = {counter.metric, digit, direction};
      }
    }
  }
  return meanings;
}

// A bond has no such statistics, and its members have.
std::vector<std::string> physical_interfaces(const Folder& root, const std::string& interface) {
  constexpr std::string_view kMemberPrefix = "lower_";
  std::vector<std::string> members;
  for (const std::string& name : (root / "sys/class/net" / interface).list()) {
    if (name.starts_with(kMemberPrefix)) {
      members.push_back(name.substr(kMemberPrefix.size()));
    }
  }
  if (members.empty()) {
    members.push_back(interface);
  }
  return members;
}

Status read_port(const StatisticsReader& read_statistics, const std::vector<std::string>& interfaces,
                 const std::string& device, const std::string& number, Samples& samples) {
  static const Meanings meanings = spell_out_counters();
  std::map<Meaning, double> sums;
  for (const std::string& interface : interfaces) {
    Status status = read_statistics(interface, [&](std::string_view name, uint64_t value) {
      if (const auto found = meanings.find(name); found != meanings.end()) {
        sums[found->second] += static_cast<double>(value);
      }
    });
    if (!status && status.error().code == ENODEV) {
      return fail("{} is in another network namespace, so the pauses of {} cannot be read; run on the host's network",
                  interface, device);
    }
    if (!status) {
      return status;
    }
  }
  for (const auto& [meaning, sum] : sums) {
    const auto& [metric, priority, direction] = meaning;
    // A bond's time is the mean of its members', so that its rate stays a share.
    double value = sum;
    if (metric == Metric::rdma_port_paused) {
      value /= 1e6 * static_cast<double>(interfaces.size());
    }
    add(samples, metric, value, device, number, priority, direction);
  }
  return {};
}

}  // namespace

Status read_roce_pauses_with(const StatisticsReader& read_statistics, const Folder& root, Samples& samples) {
  const Folder devices = root / "sys/class/infiniband";
  bool has_port = false;
  Status status;
  for (const std::string& name : devices.list()) {
    const Folder device = devices / name;
    for (const std::string& number : (device / "ports").list()) {
      const Folder port = device / "ports" / number;
      if (port.text("link_layer") != "Ethernet" || !contains(port.text("state"), "ACTIVE")) {
        continue;
      }
      const std::string interface = interface_of_rdma_port(device, port);
      if (interface.empty()) {
        continue;
      }
      has_port = true;
      if (Status read = read_port(read_statistics, physical_interfaces(root, interface), name, number, samples);
          !read) {
        status = std::move(read);
      }
    }
  }
  if (!has_port) {
    return fail(Error{"no active RoCE port with a network interface", ENOENT});
  }
  return status;
}

}  // namespace gpusleuth
