#include "diagnosis/episode_log.hpp"

#include <set>

namespace gpusleuth {
namespace {

constexpr size_t kMostMarks = 200;

// The host's name may differ from that of an earlier run.
std::string_view key_of(const EpisodeRecord& mark) { return key_on_host(mark.finding); }

EpisodeRecord mark_of(Finding finding, Episode episode) {
  finding.episodes.clear();
  return {std::move(finding), episode};
}

double time_or(const std::optional<Moment>& moment, double otherwise) {
  if (moment) {
    return moment->time.value_or(otherwise);
  }
  return otherwise;
}

}  // namespace

void EpisodeLog::restore(std::vector<EpisodeRecord> earlier) {
  // The history may answer after the first update.
  for (EpisodeRecord& mark : earlier) {
    const auto overlaps = [&](const EpisodeRecord& known) {
      return key_of(known) == key_of(mark) && known.episode.start <= mark.episode.end &&
             mark.episode.start <= known.episode.end;
    };
    if (std::ranges::none_of(marks_, overlaps)) {
      mark.episode.holds = mark.episode.holds && !written_at_;
      marks_.push_back(std::move(mark));
    }
  }
  std::ranges::stable_sort(marks_, {}, [](const EpisodeRecord& mark) { return mark.episode.start; });
}

bool EpisodeLog::continue_or_begin(const Finding& finding, double time) {
  const auto earlier = std::ranges::find(marks_.rbegin(), marks_.rend(), key_on_host(finding), key_of);
  if (earlier != marks_.rend() && earlier->episode.holds) {
    const bool has_changed = earlier->finding.severity != finding.severity;
    // The clock may have been set back since.
    *earlier = mark_of(finding, {std::min(earlier->episode.start, time), time});
    return has_changed;
  }
  // A finding that returns still names its first time, which an earlier episode covers. So the new episode starts with
  // its latest event, or else now.
  double start = time_or(finding.first, time);
  if (earlier != marks_.rend() && start <= earlier->episode.end) {
    start = time;
    if (const double latest_event = time_or(finding.last, time); finding.past && latest_event > earlier->episode.end) {
      start = latest_event;
    }
  }
  marks_.push_back(mark_of(finding, {std::min(start, time), time}));
  return true;
}

std::vector<EpisodeRecord> EpisodeLog::update(std::span<const Finding> findings, double time, bool uses_own_episodes) {
  // At most this much of an episode is lost when the agent is killed.
  constexpr double kWriteEvery = 60;
  std::set<std::string_view> holding;
  std::set<std::string_view> changed;
  for (const Finding& finding : findings) {
    if (finding.severity == Severity::info || !finding.caused_by.empty()) {
      continue;
    }
    holding.insert(key_on_host(finding));
    if (uses_own_episodes && !finding.episodes.empty()) {
      std::erase_if(marks_, [&](const EpisodeRecord& mark) { return key_of(mark) == key_on_host(finding); });
      for (const Episode& episode : finding.episodes) {
        marks_.push_back(mark_of(finding, episode));
      }
    } else if (continue_or_begin(finding, time)) {
      changed.insert(key_on_host(finding));
    }
  }
  const bool writes_all = !written_at_ || std::abs(time - *written_at_) >= kWriteEvery;
  if (writes_all) {
    written_at_ = time;
  }
  std::vector<EpisodeRecord> to_write;
  for (EpisodeRecord& mark : marks_) {
    if (!mark.episode.holds) {
      continue;
    }
    mark.episode.holds = holding.contains(key_of(mark));
    if (!mark.episode.holds || writes_all || changed.contains(key_of(mark))) {
      to_write.push_back(mark);
    }
  }
  std::ranges::stable_sort(marks_, {}, [](const EpisodeRecord& mark) { return mark.episode.start; });
  // Drop episodes that have ended before those that hold, and among them jobs' waste before the node's faults.
  while (marks_.size() > kMostMarks) {
    marks_.erase(std::ranges::min_element(marks_, {}, [](const EpisodeRecord& mark) {
      return std::pair(mark.episode.holds, !mark.finding.is_about_job());
    }));
  }
  return to_write;
}

std::vector<Finding> findings_of(std::span<const EpisodeRecord> marks) {
  std::map<std::string_view, Finding> by_key;
  for (const EpisodeRecord& mark : marks) {
    Finding& known = by_key[key_of(mark)];
    std::vector<Episode> episodes = std::move(known.episodes);
    if (episodes.empty() || mark.finding.severity >= known.severity) {
      known = mark.finding;
    }
    episodes.push_back(mark.episode);
    known.first = {.time = episodes.front().start};
    known.last = {.time = mark.episode.end};
    known.count = std::max(known.count, static_cast<double>(episodes.size()));
    known.episodes = std::move(episodes);
  }
  std::vector<Finding> findings;
  findings.reserve(by_key.size());
  for (auto& [key, finding] : by_key) {
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace gpusleuth
