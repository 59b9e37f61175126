#pragma once

#include <optional>
#include <string_view>

namespace gpusleuth {

// The rest of the first line that starts with the key and then a blank, a colon or an equals sign.
// The kernel writes meminfo, vmstat, uevent, cpu.stat and KFD's properties this way.
std::optional<std::string_view> find_value(std::string_view text, std::string_view key);

// The first word of that value.
std::optional<double> find_number(std::string_view text, std::string_view key);

// The number in the word "key=number" of a line.
std::optional<double> find_assigned(std::string_view line, std::string_view key);

}  // namespace gpusleuth
