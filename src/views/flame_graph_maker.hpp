#pragma once

#include "model/profiles/profile_summary.hpp"

namespace gpusleuth::views {

// The sampled stacks where there are some, and else the host's spans in the timelines. No node has any time if there
// are neither.
//
// From timelines, the roots are "main thread", "autograd thread" and "other thread", each for all ranks together. Only
// the time from the first activity of a process's GPUs to the last counts, as in the shares. Where a process has
// several GPUs, the idle time is their mean.
FlameGraph flame_graph_of(const ProfileSummary& summary);

}  // namespace gpusleuth::views
