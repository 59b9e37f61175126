#pragma once

#include "agent/node/examination.hpp"
#include "cli/command.hpp"
#include "model/reports/report.hpp"

// The flags that say how a live node is examined, which doctor and collect share.
namespace gpusleuth {

// clang-format off
inline constexpr Flag kExpectGpusFlag{"expect-gpus", "", "GPUSLEUTH_EXPECT_GPUS", "COUNT", "Fewer GPUs than this is a critical finding"};
inline constexpr Flag kIgnoreFlag{"ignore", "", "GPUSLEUTH_IGNORE", "ID[:CODE][@SUBJECT]", "A finding that is not to count, such as gpu.xid:94 or rdma.port_down@mlx5_2; may repeat", Flag::Use::works, "", true};
inline constexpr Flag kRootFlag{"root", "", "GPUSLEUTH_ROOT", "DIR", "Read /proc, /sys and /dev under this folder"};
inline constexpr Flag kDataDirFlag{"data-dir", "", "GPUSLEUTH_DATA_DIR", "DIR", "Where the agent's history and doctor's counters and acknowledgements are kept. Default: /var/lib/gpusleuth for root, else ~/.local/state/gpusleuth"};
inline constexpr Flag kSinceFlag{"since", "", "", "TIME", "Leave out earlier events: 2h, 3d, or a time such as 2025-07-14T08:00"};
inline constexpr Flag kPidFlag{"pid", "", "", "PID", "Judge this process's variables, limits and CUDA in place of the shell's"};
inline constexpr Flag kPythonFlag{"python", "", "", "PROGRAM", "Ask this Python's PyTorch, and wait for it to load"};
inline constexpr Flag kAgentFlag{"agent", "", "GPUSLEUTH_AGENT", "HOST:PORT", "This node's agent, which is asked for Xids where the kernel log is closed. Default: 127.0.0.1:9400"};
// clang-format on

Result<Examination> read_examination(const Options& options);

// "warning" or "critical".
Result<Verdict> parse_fail_on(std::string_view text);

// A span back from now, or a time.
Result<double> parse_since(std::string_view text);

}  // namespace gpusleuth
