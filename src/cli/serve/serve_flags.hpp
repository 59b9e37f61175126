#pragma once

#include <span>
#include <string>

#include "cli/command.hpp"

namespace gpusleuth {

// clang-format off
inline constexpr Flag kUserLabelsFlag{"user-labels", "", "GPUSLEUTH_USER_LABELS", "", "Put users' names on /metrics, where all who reach the port can read them"};
// clang-format on

std::span<const Flag> serve_flags();

// docs/flags.md.
std::string flags_reference();

}  // namespace gpusleuth
