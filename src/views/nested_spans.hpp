#pragma once

#include <vector>

#include "model/profiles/profile.hpp"

namespace gpusleuth::views {

// A span of a thread, or a piece of one, with the number of spans around it.
struct NestedSpan {
  HostSpan span;
  uint32_t depth = 0;  // from 0, for the outermost
};

// A thread's spans, each of which lies wholly inside or outside each other one. They are in the order of their start,
// the outer before the inner. Those more than 512 deep are left out.
//
// In a trace spans can cross: a named range begins inside the call that opens it, and outlasts that call. One of the
// two is then split. Ranges are kept whole before frames, frames before operations, and those before calls of the GPU.
// Only the first piece of a call keeps its correlation. After two splits for each span and 1000 more, which is far
// beyond what real traces need, a span is cut short instead.
std::vector<NestedSpan> nest_spans(const Profile& profile, const HostThread& thread);

}  // namespace gpusleuth::views
