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

// A square table with a row and a column for each GPU and NIC, as `nvidia-smi topo` prints it.
struct Matrix {
  struct Row {
    std::string name;                // GPU0, or a NIC's device name
    std::vector<std::string> cells;  // in the order of `columns`
    std::string numa_node;           // empty if it is not known
    Evidence from;
  };
  std::vector<std::string> columns;
  std::vector<Row> rows;
};

// One port of an InfiniBand or RoCE card. A text that is empty is not known.
struct RdmaPort {
  std::string device;          // "mlx5_0"
  unsigned port = 1;           // counted from 1
  std::string state;           // ACTIVE, INIT, ARMED or DOWN
  std::string physical_state;  // upper case, without underscores
  std::optional<double> rate;  // Gb/s; absent while it is down
  std::string link_layer;      // "InfiniBand" or "Ethernet"
  std::string type;            // the same for cards of one model
  std::string card;            // the same for the ports of one card
  std::string netdev;          // its network interface, such as "ib0"
  std::optional<PciAddress> pci;
  bool has_carried_traffic = false;  // since the boot
  std::vector<ErrorCount> errors;
  Evidence from;
  Evidence rate_from;

  [[nodiscard]] bool is_active() const { return state == "ACTIVE"; }
  [[nodiscard]] std::string name() const { return device + "/" + std::to_string(port); }
};

// One matrix of results from p2pBandwidthLatencyTest, nvbandwidth or our own probes.
struct CopyTest {
  // Where the copies go: from GPU to GPU directly, from GPU to GPU by way of host memory, between the host and a GPU,
  // or within the memory of one GPU.
  enum class Path : uint8_t { peer, peer_through_host, host, memory };
  static constexpr std::array<std::string_view, 4> kPathNames{"peer", "peer_through_host", "host", "memory"};
  struct Cell {
    unsigned row = 0;      // the source GPU, for a copy between two
    unsigned column = 0;   // the target GPU, or the only GPU of the copy
    double bandwidth = 0;  // GB/s in one direction
    Evidence from;
    std::optional<double> latency_us;
  };

  Path path{};
  std::string name;
  std::string model;           // of the GPUs
  unsigned gpus = 0;           // how many the test saw
  std::vector<Cell> cells;     // without the diagonal, and without pairs that have no peer access
  std::optional<double> peak;  // GB/s that the GPU's memory allows, calculated from its clock and bus width
};

// A copy that went wrong. If it names neither a source nor a target, CUDA could not start.
struct CopyFault {
  enum class Kind : uint8_t { corrupt, hung, failed };
  static constexpr std::array<std::string_view, 3> kKindNames{"corrupt", "hung", "failed"};

  Kind kind{};
  std::optional<unsigned> from_gpu;  // absent for the host
  std::optional<unsigned> to_gpu;    // absent for the host
  std::optional<unsigned> code;      // a CUresult
  Evidence from;
  std::optional<bool> between_gpus;  // set only where a tool gives the kind of path, but not the GPUs
};

// The test results of a good node, with which other nodes are compared.
struct Baseline {
  std::string file;
  std::string host;
  std::string hardware;                   // the models of its GPUs
  std::map<std::string, double> figures;  // by Measurement::key()
  size_t like_nodes = 0;                  // if above 0, the figures are the medians of this many similar nodes
};

// One run of nccl-tests or rccl-tests.
struct CollectiveTest {
  struct Row {
    double bytes = 0;  // the size of a message
    double busbw = 0;  // GB/s, the better of in place and out of place
    Evidence from;
  };

  std::string collective;  // "all_reduce"; empty if neither a heading nor the figures show it
  std::string model;
  std::optional<unsigned> ranks;
  std::optional<unsigned> hosts;
  std::vector<Row> rows;
  std::optional<Evidence> wrong;    // the line that reports wrong values
  std::optional<Evidence> failure;  // the error with which the test ended
  std::optional<Evidence> stalled;  // the last line of a test that hung
  std::string control;              // for a control run: the variable that turned P2P or RDMA off
  // With NCCL_TESTS_SPLIT, the groups that ran at once on a host. `ranks`, `hosts` and `rows` are then of one group.
  std::optional<unsigned> groups_per_host;

  // Output without rank lines does not name its hosts. More than eight ranks are then taken to need several nodes.
  [[nodiscard]] bool spans_nodes() const {
    if (hosts) {
      return *hosts > 1;
    }
    return ranks > 8U;
  }
};

// One run of ib_write_bw or of another perftest tool.
struct RdmaTest {
  // Smaller messages cannot fill a link, so their results are not judged.
  static constexpr double kSmallestUsefulMessage = 65536;  // bytes

  std::string device;
  std::string link_type;
  bool bidirectional = false;
  bool gpu_memory = false;     // the data was in GPU memory, so GPUDirect RDMA was tested
  bool loopback = false;       // both ends were on this node
  double largest_bytes = 0;    // the size of the largest message
  std::optional<Number> best;  // Gb/s as printed, so both directions where it is bidirectional
  std::optional<Evidence> failure;
  std::optional<unsigned> port;
  bool failed_in_transfer = false;  // if false, `failure` says that memory could not be registered

  // "mlx5_0", or "mlx5_0/2" for a port other than the first.
  [[nodiscard]] std::string place() const {
    if (port > 1U) {
      return device + "/" + std::to_string(port.value_or(1));
    }
    return device;
  }
};

// What NCCL and PyTorch logged about a job.
struct NcclLog {
  // How often one kind of line was seen, and the first such line.
  struct Tally {
    double count = 0;
    Evidence from;
  };
  // What one rank said when a collective of one process group timed out.
  struct Stall {
    std::string group;
    unsigned rank = 0;
    std::optional<double> sequence;  // the number of the collective that timed out, within its group
    std::string operation;
    std::optional<double> elements;
    std::optional<double> timeout_ms;
    std::optional<double> enqueued;  // the number of the last collective that this rank had queued
    Evidence from;
  };

  std::string version;
  std::optional<unsigned> ranks;
  std::optional<unsigned> nodes;
  std::optional<unsigned> nics;             // RDMA devices that it used on a node
  std::map<unsigned, std::string> hosts;    // by rank
  std::map<std::string, Tally> transports;  // channels by P2P, SHM, NET/Socket, NET/IB, NET/IB/GDRDMA and so on
  std::map<std::string, Tally> messages;    // by the names in nccl_messages
  std::optional<Number> completion_status;  // the ibv_wc_status of a failed RDMA transfer
  std::string completion_peer;
  std::vector<Stall> stalls;  // in the order of their ranks
};

// The keys of NcclLog::messages. Bundles store them, so they must not change.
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
