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

struct SamplingSettings {
  std::string root = "/";
  std::string hostname;
  std::string own_url;     // at which others reach this agent; empty if it serves nothing
  Duration interval = 5s;  // of /metrics
  std::optional<Duration> hang_timeout;
  double cpu_budget = kDefaultCpuBudget;
  bool dcgmi_profiling = false;
  std::vector<std::string> cgroups;
  Duration xid_window = 5min;
  Duration clock_events_window = 5min;
  bool once = false;
  bool with_host = true;  // else only the GPUs and the kernel log are read

  bool for_job = false;  // the host is read once a second at most, and doctor's rules do not run
  double history_bytes = 256 * 1024.0 * 1024.0;
  double history_seconds = 14 * 86400.0;

  // For doctor's rules.
  std::optional<unsigned> expected_gpus;
  std::vector<doctor::IgnoreRule> ignored;
  std::string data_dir;

  Prices prices;
  bool keeps_bill = false;  // on disk
  WorkloadSettings workloads;
  std::vector<WatchGroup> groups;

  bool finds_servers = true;             // inference servers, among the GPUs' processes
  std::vector<std::string> server_urls;  // of further ones

  bool operator==(const SamplingSettings&) const = default;

  // Sources are read at least once a second, and as often as any watch group asks. The ticks divide the interval
  // evenly.
  [[nodiscard]] Duration tick() const {
    Duration longest = 1s;
    for (const WatchGroup& group : groups) {
      longest = std::min(longest, group.interval);
    }
    return interval / ((interval + longest - 1ns) / longest);
  }

  // By default as long as it can be while a hang still shows within two intervals. The floor spares a driver that
  // is briefly busy, and the cap keeps a long interval from hiding a hang.
  [[nodiscard]] Duration effective_hang_timeout() const {
    return hang_timeout.value_or(std::clamp<Duration>((2 * interval) - tick() - (interval / 10), 500ms, 10s));
  }
};

}  // namespace gpusleuth
