#pragma once

// The private folder through which a watcher, the job's Pythons and `gpusleuth timeline` talk to each other.

#include <string>

#include "base/error.hpp"

namespace gpusleuth {

// Files in that folder. The request asks the watcher for a timeline. The outcome is its answer: empty on success, and
// otherwise what went wrong.
inline constexpr auto kTimelineRequest = "request";
inline constexpr auto kTimelineOutcome = "outcome";

// Creates the folder under $TMPDIR, and puts it first on our PYTHONPATH, which the job inherits. Returns its path. Call
// it before any thread starts, since it changes the environment.
Result<std::string> install_timeline_hook();

// Call it only after the job has ended. Until then, someone else could create a folder of that name and put code into
// it. An empty path is ignored.
void remove_timeline_folder(const std::string& path);

// The folder of the job that this process belongs to or has started, as a path that we can open. Empty if it has none.
std::string find_timeline_folder(unsigned pid);

}  // namespace gpusleuth
