#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "model/facts/facts.hpp"

// Facts that another program has to tell. Their answers are read as a paste of them would be.
namespace gpusleuth {

// Reads the GPU and PCIe events of this boot from journalctl. `booted` and `since` are Unix times. An error's message
// completes a sentence that begins with "the journal".
Result<Facts> ask_journal(double booted, std::optional<double> since, TimePoint deadline);

// Reads from an agent's scrape the events that it has counted and still finds current. An error's message completes a
// sentence that begins with "the agent".
Result<Facts> read_agent_events(std::string_view scrape, std::optional<double> since);

// Reads the CUDA toolkit's version from nvcc. Empty where nvcc is not installed.
Facts ask_toolkit(TimePoint deadline);

// The command that prints PyTorch's version at once, and its device count once it has loaded.
std::vector<std::string> pytorch_command(const std::string& python);

// Runs that command. Fails only if this Python cannot be started.
Result<Facts> ask_pytorch(const std::string& python, TimePoint deadline);

}  // namespace gpusleuth
