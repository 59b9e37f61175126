#pragma once

#include "base/error.hpp"
#include "model/facts/facts.hpp"
#include "probes/command_lines.hpp"

namespace gpusleuth {

// The options of doctor --active.
struct TestSettings {
  Arguments gpus;   // as the user names them; empty for all
  Arguments nics;   // likewise
  Arguments tools;  // from --tool: folders to search, and NAME=PROGRAM
  std::optional<Peer> peer;
  std::optional<Duration> limit;  // of each test, in place of its own
  bool thorough = false;          // also run dcgmi diag at level 3
  bool force = false;             // test even if the GPUs are in use
  bool keep_going = false;        // test the higher layers even after a lower one has failed
  std::string root = "/";
  std::vector<PciAddress> hip_order;  // of AMD's GPUs, which need not be that of the bus
};

// One test to run.
struct TestStep {
  // `probe` is our own copies, `tool` is dcgmi or a copy test of NVIDIA's, `collective` is nccl-tests, `rdma` is
  // ib_write_bw, and `peer_check` asks whether the peer answers and is idle.
  enum class Kind : uint8_t { probe, tool, collective, rdma, peer_check };

  Layer layer{};
  Kind kind = Kind::tool;
  std::string name;  // unique in a plan, and usable as a file name
  Arguments command;
  Duration expected{};  // how long it usually takes
  Duration limit{};     // how long it may take; for a probe, how long it may print nothing
  std::string skipped;  // why it cannot run, and what would help; empty if it can
  std::string nic;      // of an rdma step
  unsigned port = 1;    // of that NIC
  Arguments server;     // the command of an rdma step's other end
  std::string control;  // for a control run: the variable that turns the fast path off
  unsigned ranks = 0;   // of a collective
  bool needs_peer = false;

  // Whether its layer stays unchecked without it. The other steps are only second opinions.
  [[nodiscard]] bool proves_its_layer() const { return kind != Kind::tool && control.empty(); }
};

struct TestPlan {
  std::vector<GpuFacts> gpus;  // those that are loaded, in the order in which the tools are to see them
  unsigned gpus_in_node = 0;
  std::vector<TestStep> steps;  // lowest layer first
  std::vector<Gap> gaps;        // what will not be tested, and why
};

// Chooses the tests for a node, and runs nothing. Fails if the settings name a GPU, a NIC or a tool that the node
// lacks.
Result<TestPlan> plan_tests(const Facts& node, const TestSettings& settings);

// What --dry-run prints.
std::string describe_plan(const TestPlan& plan, const TestSettings& settings);

// What the peer's check prints before the ids of its GPUs' processes.
inline constexpr std::string_view kPeerAnswers = "GPU processes:";

}  // namespace gpusleuth
