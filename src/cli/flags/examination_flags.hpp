#pragma once

#include "agent/node/node_check.hpp"
#include "cli/command.hpp"
#include "model/reports/report.hpp"

// The flags that say how a live node is examined, which doctor and collect share.
namespace gpusleuth {

// clang-format off
inline constexpr Flag kExpectGpusFlag{"expect-gpus", "", "GPUSLEUTH_EXPECT_GPUS", "COUNT", "Report a critical finding if the node has fewer GPUs than this"};
inline constexpr Flag kIgnoreFlag{"ignore", "", "GPUSLEUTH_IGNORE", "ID[:CODE][@SUBJECT]", "Disregard a finding, such as gpu.xid:94 or rdma.port_down@mlx5_2; may be repeated", Flag::Use::works, "", true};
inline constexpr Flag kRootFlag{"root", "", "GPUSLEUTH_ROOT", "DIR", "Read /proc, /sys and /dev under this folder"};
inline constexpr Flag kDataDirFlag{"data-dir", "", "GPUSLEUTH_DATA_DIR", "DIR", "Where the agent's history and doctor's counters and acknowledgements are kept. Default: /var/lib/gpusleuth for root, else ~/.local/state/gpusleuth"};
inline constexpr Flag kSinceFlag{"since", "", "", "TIME", "Leave out events before this time, such as 2h or 3d ago, or 2025-07-14T08:00"};
inline constexpr Flag kUntilFlag{"until", "", "", "TIME", "Stop at this time, given as for --since"};
inline constexpr Flag kPidFlag{"pid", "", "", "PID", "Check the environment variables, limits and CUDA libraries of this process instead of this shell's"};
inline constexpr Flag kPythonFlag{"python", "", "", "PROGRAM", "Check the PyTorch of this Python interpreter, and wait up to --timeout for it to load"};
inline constexpr Flag kAgentFlag{"agent", "", "GPUSLEUTH_AGENT", "HOST:PORT", "This node's agent, which is asked for Xids if the kernel log cannot be read. Default: 127.0.0.1:9400"};
// clang-format on

Result<NodeCheckOptions> read_examination(const Options& options);

// Accepts "warning" and "critical".
Result<Verdict> parse_fail_on(std::string_view text);

// Accepts a timestamp, or a duration back from now such as "2h" or "3d". Returns Unix seconds.
Result<double> parse_since(std::string_view text);

}  // namespace gpusleuth
