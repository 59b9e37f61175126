#pragma once

// The private folder through which a watcher, the job's Pythons and `gpusleuth timeline` talk to each other.

#include <string>

#include "base/error.hpp"

namespace gpusleuth {

// Files in it. A request asks the watcher for a timeline, and the outcome is its answer: empty, or what went wrong.
inline constexpr auto kTimelineRequest = "request";
inline constexpr auto kTimelineOutcome = "outcome";

// Makes the folder under TMPDIR, and puts it first on our PYTHONPATH, which the job inherits. Gives its path.
Result<std::string> install_timeline_hook();

// Only once the job has ended: until then, someone else could put code into a new folder of that name.
void remove_timeline_folder(const std::string& path);

// The folder of the job that this process belongs to or has started, as a path that we can open. Empty if it has none.
std::string find_timeline_folder(unsigned pid);

}  // namespace gpusleuth
