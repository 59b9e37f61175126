#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/facts/error_count.hpp"
#include "model/hardware/pci_address.hpp"

// What is known of the paths between GPUs and between nodes, and what tests measured on them.
namespace gpusleuth {

// A square table over GPUs and NICs, as nvidia-smi topo prints it.
struct Matrix {
  struct Row {
    std::string name;                // GPU0, or a NIC's device name
    std::vector<std::string> cells;  // in the order of `columns`
    std::string numa_node;
    Evidence from;
  };
  std::vector<std::string> columns;
  std::vector<Row> rows;
};

struct RdmaPort {
  std::string device;
  unsigned port = 1;
  std::string state;           // ACTIVE, INIT, ARMED or DOWN
  std::string physical_state;  // upper case, without underscores
  std::optional<double> rate;  // Gb/s; absent while it is down
  std::string link_layer;
  std::string type;  // the same for cards of one model
  std::string card;  // the same for the ports of one card
  std::string netdev;
  std::optional<PciAddress> pci;
  bool has_carried_traffic = false;
  std::vector<ErrorCount> errors;
  Evidence from;
  Evidence rate_from;

  [[nodiscard]] bool is_active() const { return state == "ACTIVE"; }
  [[nodiscard]] std::string name() const { return device + "/" + std::to_string(port); }
};

// One matrix of p2pBandwidthLatencyTest, nvbandwidth or our own probes, in GB/s and one direction.
struct CopyTest {
  enum class Path : uint8_t { peer, peer_through_host, host, memory };
  static constexpr std::array<std::string_view, 4> kPathNames{"peer", "peer_through_host", "host", "memory"};
  struct Cell {
    unsigned row = 0;
    unsigned column = 0;
    double bandwidth = 0;
    Evidence from;
    std::optional<double> latency_us;
  };

  Path path{};
  std::string name;
  std::string model;
  unsigned gpus = 0;
  std::vector<Cell> cells;     // without the diagonal, and without pairs that have no peer access
  std::optional<double> peak;  // of the memory, by its clock and its bus
};

// A copy that went wrong. With neither end, CUDA did not start.
struct CopyFault {
  enum class Kind : uint8_t { corrupt, hung, failed };
  static constexpr std::array<std::string_view, 3> kKindNames{"corrupt", "hung", "failed"};

  Kind kind{};
  std::optional<unsigned> from_gpu;  // absent for the host
  std::optional<unsigned> to_gpu;
  std::optional<unsigned> code;  // CUDA's
  Evidence from;
  std::optional<bool> between_gpus;  // where a tool names neither end
};

// The figures of a good node.
struct Baseline {
  std::string file;
  std::string host;
  std::string hardware;                   // its GPUs' models
  std::map<std::string, double> figures;  // by a measurement's key
  size_t like_nodes = 0;                  // where the figures are their medians
};

// One run of nccl-tests or rccl-tests.
struct CollectiveTest {
  struct Row {
    double bytes = 0;
    double busbw = 0;  // GB/s, the better of in place and out of place
    Evidence from;
  };

  std::string collective;  // empty where neither a heading nor the figures tell
  std::string model;
  std::optional<unsigned> ranks;
  std::optional<unsigned> hosts;
  std::vector<Row> rows;
  std::optional<Evidence> wrong;
  std::optional<Evidence> failure;
  std::optional<Evidence> stalled;  // its last line
  std::string control;              // the variable with which its fast path was turned off
  // With NCCL_TESTS_SPLIT, the groups that ran at once on a host. `ranks`, `hosts` and `rows` are then of one group.
  std::optional<unsigned> groups_per_host;

  // Without rank lines the table does not name its hosts.
  [[nodiscard]] bool spans_nodes() const { return hosts ? *hosts > 1 : ranks > 8U; }
};

// One run of ib_write_bw or its like.
struct RdmaTest {
  static constexpr double kSmallestTelling = 65536;  // bytes a message

  std::string device;
  std::string link_type;
  bool bidirectional = false;
  bool gpu_memory = false;
  bool loopback = false;
  double largest_bytes = 0;
  std::optional<Number> best;  // Gb/s as printed, so both directions where it is bidirectional
  std::optional<Evidence> failure;
  std::optional<unsigned> port;
  bool failed_in_transfer = false;  // else `failure` is that memory could not be registered

  [[nodiscard]] std::string place() const {
    if (port > 1U) {
      return device + "/" + std::to_string(port.value_or(1));
    }
    return device;
  }
};

// What NCCL and PyTorch logged about a job.
struct NcclLog {
  struct Tally {
    double count = 0;
    Evidence from;

    void note(const Evidence& line) { from = ++count == 1 ? line : from; }
  };
  // What one rank said when a collective of one process group timed out.
  struct Stall {
    std::string group;
    unsigned rank = 0;
    std::optional<double> sequence;
    std::string operation;
    std::optional<double> elements;
    std::optional<double> timeout_ms;
    std::optional<double> enqueued;
    Evidence from;
  };

  std::string version;
  std::optional<unsigned> ranks;
  std::optional<unsigned> nodes;
  std::optional<unsigned> nics;             // RDMA devices that it used on a node
  std::map<unsigned, std::string> hosts;    // by rank
  std::map<std::string, Tally> transports;  // channels by P2P, SHM, NET/Socket, NET/IB, NET/IB/GDRDMA and so on
  std::map<std::string, Tally> messages;    // by the names in nccl_messages
  std::optional<Number> completion_status;
  std::string completion_peer;
  std::vector<Stall> stalls;
};

namespace nccl_messages {
inline constexpr auto kNoRdmaDevice = "no_rdma_device";
inline constexpr auto kGdrDisabled = "gdr_disabled";
inline constexpr auto kShm = "shm_failure";
inline constexpr auto kMemlock = "memory_registration";
inline constexpr auto kCompletion = "completion_error";
inline constexpr auto kVerbs = "verbs_error";
inline constexpr auto kTimeout = "timeout";
inline constexpr auto kOldDriver = "old_driver";
inline constexpr auto kFabric = "fabric_not_ready";
inline constexpr auto kEcc = "ecc_error";
inline constexpr auto kNvlink = "nvlink_error";
inline constexpr auto kPeerAccess = "peer_access_error";
inline constexpr auto kOther = "other_error";
}  // namespace nccl_messages

}  // namespace gpusleuth
