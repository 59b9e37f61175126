#pragma once

#include <algorithm>
#include <array>

#include "agent/node/active_check.hpp"
#include "cli/command.hpp"

// The flags of the tests that put a load on the node, which doctor and collect share.
namespace gpusleuth {

// clang-format off
inline constexpr auto kActiveFlags = std::to_array<Flag>({
    {"active", "", "", "", "Also test the GPUs and their links with real traffic, from the lowest layer up. This needs idle GPUs, and takes some minutes"},
    {"dry-run", "", "", "", "With --active: print the tests and their expected time, and run none"},
    {"gpus", "", "", "LIST", "With --active: test only these GPUs, given as 0,1 or 4-7, UUIDs or PCI addresses", Flag::Use::works, "", true},
    {"nics", "", "", "LIST", "With --active: test these RDMA devices. Default: those of the fastest network", Flag::Use::works, "", true},
    {"peer", "", "", "HOST", "With --active: also test the network to this node, which must have the same hardware"},
    {"launcher", "", "", "NAME", "How to reach the peer: ssh, mpirun or srun. Default: srun inside a Slurm job, else ssh"},
    {"tool", "", "GPUSLEUTH_TOOLS", "DIR|NAME=PROGRAM", "Where to find nccl-tests and the other test programs, if they are not on PATH; may be repeated", Flag::Use::works, "", true},
    {"thorough", "", "", "", "With --active: add dcgmi diag's level 3, which takes about 15 minutes"},
    {"keep-going", "", "", "", "With --active: test the higher layers even if a lower one fails"},
    {"force", "", "", "", "With --active: test GPUs even if they are in use"},
    {"test-timeout", "", "", "DURATION", "With --active: how long one test may take. Default: a minute or more, depending on the test"},
    {"baseline", "", "", "FILE", "Also compare the test results with those of a good node, saved by doctor --save-baseline"},
});
// clang-format on

struct ActiveOptions {
  ActiveCheckOptions examination;  // its baseline applies without --active too
  bool active = false;
  bool dry_run = false;
};

// Fails for a bad value, and for a flag that needs --active or --peer without it.
Result<ActiveOptions> read_active_options(const Options& options, const NodeCheckOptions& passive);

// Prints which tests would run, for --dry-run. Returns the exit status.
Result<int> print_test_plan(const NodeCheckOptions& passive, const ActiveOptions& requested);

}  // namespace gpusleuth
