#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/clock.hpp"
#include "formats/settings/option_values.hpp"
#include "model/facts/facts.hpp"
#include "store/state_folder.hpp"

namespace gpusleuth {

// The options for one check of this node, as `doctor` and `collect` make it.
struct NodeCheckOptions {
  std::string root = "/";
  std::string hostname;
  std::string data_dir;
  std::optional<unsigned> expected_gpus;
  std::optional<unsigned> pid;  // of a job whose environment and limits are checked; absent for our own
  std::optional<double> since;  // Unix time before which events are left out
  Duration timeout = 20s;
  HostPort agent{"127.0.0.1", 9400};     // asked for Xids if the kernel log cannot be read
  std::string python;                    // the interpreter whose PyTorch is checked; if empty, python3 gets a brief try
  bool is_gate = false;                  // a scheduler's health check: there is no job, so PyTorch is left alone
  bool remembers = true;                 // whether its counters become the next run's baseline
  std::shared_ptr<const Facts> earlier;  // an earlier check, from which the growth of counters is measured
};

// Fetches /metrics from an agent. An error's message completes a sentence that begins with "the agent".
Result<std::string> fetch_scrape(const HostPort& agent, Duration timeout);

// Reads this node twice, a moment apart, and returns by the timeout whatever hangs. It fails only where it was asked
// for a process or a Python that does not exist.
Result<Facts> check_node(const NodeCheckOptions& options);

}  // namespace gpusleuth
