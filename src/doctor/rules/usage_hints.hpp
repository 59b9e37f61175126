#pragma once

#include "doctor/host_check.hpp"

namespace gpusleuth::doctor {

// Gives the hints, as information, that one saved snapshot of a node's load allows. Call it after the rules about
// faults, since a GPU with a fault gets no hint.
void give_usage_hints(HostCheck& node);

}  // namespace gpusleuth::doctor
