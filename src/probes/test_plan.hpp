#pragma once

#include "base/error.hpp"
#include "model/facts/facts.hpp"
#include "probes/command_lines.hpp"

namespace gpusleuth {

struct TestSettings {
  Words gpus;   // as the user names them; empty for all
  Words nics;   // likewise
  Words tools;  // folders, and NAME=PROGRAM
  std::optional<Peer> peer;
  std::optional<Duration> limit;  // of each test, in place of its own
  bool thorough = false;
  bool force = false;
  bool keep_going = false;
  std::string root = "/";
  std::vector<PciAddress> hip_order;  // of AMD's GPUs, which need not be that of the bus
};

struct TestStep {
  enum class Kind : uint8_t { probe, tool, collective, rdma, peer_check };

  Layer layer{};
  Kind kind = Kind::tool;
  std::string name;  // once in a plan, and fit for a file
  Words command;
  Duration expected{};
  Duration limit{};     // for a probe, of its silence
  std::string skipped;  // why it cannot run, and what would help
  std::string nic;      // of an rdma step
  unsigned port = 1;    // of that NIC
  Words server;         // its other end
  std::string control;  // the variable that turns the fast path off
  unsigned ranks = 0;   // of a collective
  bool needs_peer = false;

  // The others are second opinions.
  [[nodiscard]] bool proves_its_layer() const { return kind != Kind::tool && control.empty(); }
};

struct TestPlan {
  std::vector<GpuFacts> gpus;  // those that are loaded, in the order in which the tools are to see them
  unsigned gpus_in_node = 0;
  std::vector<TestStep> steps;  // bottom up
  std::vector<Gap> gaps;
};

// Fails for a GPU, a NIC or a tool that the settings name and the node lacks.
Result<TestPlan> plan_tests(const Facts& node, const TestSettings& settings);

// What --dry-run prints.
std::string describe_plan(const TestPlan& plan, const TestSettings& settings);

// What the peer's check prints before the ids of its GPUs' processes.
inline constexpr std::string_view kPeerAnswers = "GPU processes:";

}  // namespace gpusleuth
