#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "agent/sampling/cpu_budget.hpp"
#include "agent/workloads/settings.hpp"
#include "analysis/cost/prices.hpp"
#include "base/clock.hpp"
#include "doctor/ignore_rule.hpp"
#include "model/readings/watch_group.hpp"

namespace gpusleuth {

inline constexpr Duration kShortestInterval = 100ms;

// What the agent reads, how often, and what it keeps. Most members come from the flag of `serve` with the like name.
struct SamplingSettings {
  std::string root = "/";  // /proc, /sys and /dev are read under it
  std::string hostname;
  std::string own_url;                    // at which others reach this agent; empty if it serves nothing
  Duration interval = 5s;                 // the collect interval: the time between renewals of /metrics
  std::optional<Duration> hang_timeout;   // absent for the default; see effective_hang_timeout()
  double cpu_budget = kDefaultCpuBudget;  // as a share of one core
  bool dcgmi_profiling = false;           // run dcgmi for the profiling fields of GPUs before Hopper
  std::vector<std::string> cgroups;       // empty for the agent's own
  Duration xid_window = 5min;
  Duration clock_events_window = 5min;
  bool once = false;      // one reading of everything, as for `serve --once` and `doctor`
  bool with_host = true;  // else only the GPUs and the kernel log are read

  bool for_job = false;  // the host is read once a second at most, and doctor's rules do not run
  double history_bytes = 256 * 1024.0 * 1024.0;  // 0 here or in history_seconds turns the history off
  double history_seconds = 14 * 86400.0;

  // For doctor's rules.
  std::optional<unsigned> expected_gpus;
  std::vector<doctor::IgnoreRule> ignored;
  std::string data_dir;

  Prices prices;
  bool keeps_bill = false;  // on disk
  WorkloadSettings workloads;
  std::vector<WatchGroup> groups;

  bool finds_servers = true;             // look for inference servers among the GPUs' processes
  std::vector<std::string> server_urls;  // of servers to read besides those that are found

  bool operator==(const SamplingSettings&) const = default;

  // The time between two passes of the main loop. Sources are read at least once a second, and as often as any watch
  // group asks. The ticks divide the collect interval evenly.
  [[nodiscard]] Duration tick() const {
    Duration longest = 1s;
    for (const WatchGroup& group : groups) {
      longest = std::min(longest, group.interval);
    }
    return interval / ((interval + longest - 1ns) / longest);
  }

  // How long one driver call may take before its GPU counts as hung. The default is the longest time with which a hang
  // still shows within two intervals. The floor spares a driver that is briefly busy, and the cap keeps a long interval
  // from hiding a hang.
  [[nodiscard]] Duration effective_hang_timeout() const {
    return hang_timeout.value_or(std::clamp<Duration>((2 * interval) - tick() - (interval / 10), 500ms, 10s));
  }
};

}  // namespace gpusleuth
