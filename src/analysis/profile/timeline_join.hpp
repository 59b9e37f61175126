#pragma once

#include "model/profiles/stack_samples.hpp"

namespace gpusleuth::analysis {

// Adds a timeline's sampled stacks to the profile of its trace, as the spans of a main thread. `origin` is the Unix
// time at which the profile's clock starts. Samples whose stack the table lacks are left out.
void join_samples(const CapturedTimeline& timeline, const StackTable& table, Nanoseconds origin, Profile& profile);

}  // namespace gpusleuth::analysis
