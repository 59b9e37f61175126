#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/clock.hpp"
#include "formats/settings/option_values.hpp"
#include "model/facts/facts.hpp"
#include "store/state_folder.hpp"

namespace gpusleuth {

struct Examination {
  std::string root = "/";
  std::string hostname;
  std::string data_dir;
  std::optional<unsigned> expected_gpus;
  std::optional<unsigned> pid;
  std::optional<double> since;
  Duration timeout = 20s;
  HostPort agent{"127.0.0.1", 9400};
  std::string python;                    // waited for, where one is named
  bool is_gate = false;                  // no job is meant, so PyTorch is left alone
  bool remembers = true;                 // whether its counters become the next run's baseline
  std::shared_ptr<const Facts> earlier;  // a look from which counters' growth counts
};

// An error goes on from "the agent".
Result<std::string> fetch_scrape(const HostPort& agent, Duration timeout);

// Reads this node twice, a moment apart, and returns by the timeout whatever hangs. It fails only where it was asked
// for a process or a Python that does not exist.
Result<Facts> examine_node(const Examination& plan);

}  // namespace gpusleuth
