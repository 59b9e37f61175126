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

// The kernel's messages of this boot. Fails where the user may not read them.
Result<Facts> ask_journal(double booted, std::optional<double> since, TimePoint deadline);

// The events that a running agent has counted and still finds current.
Result<Facts> read_agent_events(std::string_view scrape, std::optional<double> since);

// Empty where nvcc is not installed.
Facts ask_toolkit(TimePoint deadline);

// Its version comes at once, and its device count only once it has loaded.
std::vector<std::string> pytorch_command(const std::string& python);
Result<Facts> ask_pytorch(const std::string& python, TimePoint deadline);

}  // namespace gpusleuth
