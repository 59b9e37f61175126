#pragma once

// The episodes of a history's findings. Each call belongs in a transaction of the caller's.

#include <span>

#include "model/reports/node_view.hpp"
#include "store/database.hpp"

namespace gpusleuth {

// The note that says from when on a history has episodes, in Unix seconds.
inline constexpr std::string_view kEpisodesSinceNote = "episodes_since";

// An episode is known by its finding's key and its start, and replaces an earlier telling of itself.
Status write_episodes(Database& database, std::span<const Mark> marks);

// The latest `most` of those that reach into the span, oldest first. A row that cannot be understood is passed over.
Result<std::vector<Mark>> read_episodes(Database& database, int64_t since_ms, int64_t until_ms, size_t most);

// Keeps `most` of those that end from `oldest_ms` on, the node's faults before what its jobs wasted.
Status prune_episodes(Database& database, int64_t oldest_ms, size_t most);

}  // namespace gpusleuth
