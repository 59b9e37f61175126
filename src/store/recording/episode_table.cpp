#include "store/recording/episode_table.hpp"

#include "model/findings/finding_json.hpp"
#include "store/recording/chunk.hpp"

namespace gpusleuth {

Status write_episodes(Database& database, std::span<const EpisodeRecord> marks) {
  for (const EpisodeRecord& mark : marks) {
    Status written = database.run("REPLACE INTO episodes VALUES (?, ?, ?, ?, ?)",
                                  {key_on_host(mark.finding), to_milliseconds(mark.episode.start).value_or(0),
                                   to_milliseconds(mark.episode.end).value_or(0),
                                   static_cast<int64_t>(mark.episode.holds), write_findings({&mark.finding, 1})});
    if (!written) {
      return written;
    }
  }
  return {};
}

Result<std::vector<EpisodeRecord>> read_episodes(Database& database, int64_t since_ms, int64_t until_ms, size_t most) {
  std::vector<EpisodeRecord> marks;
  const auto add = [&](Database::Row row) {
    if (auto findings = read_findings(row.bytes(3)); findings && findings->size() == 1) {
      marks.push_back(
          {std::move(findings->front()),
           {static_cast<double>(row.number(0)) / 1000, static_cast<double>(row.number(1)) / 1000, row.number(2) != 0}});
    }
  };
  // The end of an episode that still holds is written only once a minute, so the query allows it two more.
  return database
      .run(
          "SELECT start_ms, end_ms, holds, finding FROM episodes WHERE end_ms + holds * 120000 >= ? AND start_ms <= ? "
          "ORDER BY end_ms DESC LIMIT ?",
          {since_ms, until_ms, static_cast<int64_t>(most)}, add)
      .map([&] {
        std::ranges::sort(marks, {}, [](const EpisodeRecord& mark) { return mark.episode.start; });
        return std::move(marks);
      });
}

Status prune_episodes(Database& database, int64_t oldest_ms, size_t most) {
  return database.run(
      "DELETE FROM episodes WHERE end_ms < ? OR rowid IN (SELECT rowid FROM episodes "
      "ORDER BY key LIKE 'cause.%' OR key LIKE 'job.%', end_ms DESC LIMIT -1 OFFSET ?)",
      {oldest_ms, static_cast<int64_t>(most)});
}

}  // namespace gpusleuth
