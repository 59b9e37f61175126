#pragma once

#include <span>
#include <string>

#include "cli/command.hpp"

namespace gpusleuth {

// clang-format off
inline constexpr Flag kUserLabelsFlag{"user-labels", "", "GPUSLEUTH_USER_LABELS", "", "Include user names on /metrics, where anyone who can reach the port can read them"};
// clang-format on

// Our own flags of `serve`, and every flag of dcgm-exporter.
std::span<const Flag> serve_flags();

// Returns the text of docs/flags.md.
std::string flags_reference();

}  // namespace gpusleuth
