#pragma once

#include <optional>
#include <string_view>

namespace gpusleuth {

// Finds the first line that starts with the key and then a blank, a colon or an equals sign. Returns the rest of it,
// trimmed, as a view into `text`. The kernel writes meminfo, vmstat, uevent, cpu.stat and KFD's properties this way.
std::optional<std::string_view> find_value(std::string_view text, std::string_view key);

// Returns the first word of that value as a number, so 16 for "MemFree: 16 kB".
std::optional<double> find_number(std::string_view text, std::string_view key);

// Returns the number from the word "key=number" in a line.
std::optional<double> find_assigned(std::string_view line, std::string_view key);

}  // namespace gpusleuth
