#pragma once

#include <algorithm>
#include <array>

#include "agent/node/active_examination.hpp"
#include "cli/command.hpp"

// The flags of the tests that put a load on the node, which doctor and collect share.
namespace gpusleuth {

// clang-format off
inline constexpr auto kActiveFlags = std::to_array<Flag>({
    {"active", "", "", "", "Also measure the data paths with real traffic, bottom up. It needs idle GPUs, and some minutes"},
    {"dry-run", "", "", "", "With --active: print the tests and their expected time, and run none"},
    {"gpus", "", "", "LIST", "With --active: only these, as 0,1 or 4-7, UUIDs or PCI addresses", Flag::Use::works, "", true},
    {"nics", "", "", "LIST", "With --active: these RDMA devices. Default: those of the fastest network", Flag::Use::works, "", true},
    {"peer", "", "", "HOST", "With --active: also test the network to this node, which must be a like one"},
    {"launcher", "", "", "NAME", "How to reach the peer: ssh, mpirun or srun. Default: srun inside a Slurm job, else ssh"},
    {"tool", "", "GPUSLEUTH_TOOLS", "DIR|NAME=PROGRAM", "Where nccl-tests and the other tools are, if not on PATH; may repeat", Flag::Use::works, "", true},
    {"thorough", "", "", "", "With --active: add dcgmi diag's level 3, which takes about 15 minutes"},
    {"keep-going", "", "", "", "With --active: go on above a layer that fails"},
    {"force", "", "", "", "With --active: load GPUs that are in use"},
    {"test-timeout", "", "", "DURATION", "With --active: how long one test may take. Default: each has its own, from a minute up"},
    {"baseline", "", "", "FILE", "Also judge the measured figures against those of a good node"},
});
// clang-format on

template <size_t count>
consteval auto with_active_flags(const std::array<Flag, count>& own) {
  std::array<Flag, count + kActiveFlags.size()> all{};
  std::ranges::copy(kActiveFlags, std::ranges::copy(own, all.begin()).out);
  return all;
}

struct ActiveOptions {
  ActiveExamination examination;  // its baseline holds without --active too
  bool active = false;
  bool dry_run = false;
};

Result<ActiveOptions> read_active_options(const Options& options, const Examination& passive);

// Prints the plan, and gives the exit status.
Result<int> print_test_plan(const Examination& passive, const ActiveOptions& output);

}  // namespace gpusleuth
