#pragma once

// The flags that the controller shares with the checks that Slurm runs on a node.

#include "acting/policy.hpp"
#include "cli/flags/option_reader.hpp"

namespace gpusleuth {

// clang-format off
inline constexpr Flag kDryRunFlag{"dry-run", "", "GPUSLEUTH_DRY_RUN", "", "Log what --act would do, and change nothing"};
inline constexpr Flag kMaxOutFlag{"max-out", "", "GPUSLEUTH_MAX_OUT", "PERCENT", "The largest percentage of GPU nodes to keep out of service at once; one node is always allowed. Default: 10"};
inline constexpr Flag kMaxFaultsFlag{"max-faults", "", "GPUSLEUTH_MAX_FAULTS", "N", "A node that is taken out this often within --fault-window stays out. Default: 3"};
inline constexpr Flag kFaultWindowFlag{"fault-window", "", "GPUSLEUTH_FAULT_WINDOW", "DURATION", "The period over which --max-faults counts. Default: 24h"};
// clang-format on

// Reads --max-out, --max-faults and --fault-window. An error is left in the reader.
void read_limits(OptionReader& reader, acting::PolicySettings& policy);

// Returns a parser for OptionReader that accepts a whole number in this range, both ends included.
inline auto whole_number(unsigned least, unsigned most) {
  return [=](std::string_view text) -> Result<unsigned> {
    const auto number = parse_number<unsigned>(text);
    if (!number || *number < least || *number > most) {
      return fail("'{}' is not a whole number from {} to {}", text, least, most);
    }
    return *number;
  };
}

}  // namespace gpusleuth
