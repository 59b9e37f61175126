#pragma once

// The table `episodes` of an agent's history, which says when each finding held. Call these within a transaction.

#include <span>

#include "model/reports/node_view.hpp"
#include "store/database.hpp"

namespace gpusleuth {

// The note that says from when on a history has episodes, in Unix seconds.
inline constexpr std::string_view kEpisodesSinceNote = "episodes_since";

// An episode is identified by its finding's key and its start, and replaces the stored row that has the same.
Status write_episodes(Database& database, std::span<const EpisodeRecord> marks);

// Returns the latest `most` episodes that overlap the span, oldest first. A row that cannot be parsed is skipped.
Result<std::vector<EpisodeRecord>> read_episodes(Database& database, int64_t since_ms, int64_t until_ms, size_t most);

// Deletes the episodes that ended before `oldest_ms`, and all but `most` of the rest. The node's faults are kept in
// preference to findings about jobs.
Status prune_episodes(Database& database, int64_t oldest_ms, size_t most);

}  // namespace gpusleuth
