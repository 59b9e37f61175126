#include "diagnosis/finding_merge.hpp"

#include <algorithm>
#include "model/jobs/server_log.hpp"

#include "base/text.hpp"

namespace gpusleuth::diagnosis {
namespace {

using Id = FindingId;

bool is_same_fault(const Finding& one, const Finding& other) {
  return one.id == other.id && one.code == other.code && one.variant == other.variant &&
         one.subject.is_same_as(other.subject);
}

bool holds(const Finding& finding) { return finding.episodes.empty() || finding.episodes.back().holds; }

// Returns the episodes of both lists by their start. Those that overlap become one.
std::vector<Episode> join_episodes(std::vector<Episode> all, const std::vector<Episode>& more) {
  all.insert(all.end(), more.begin(), more.end());
  std::ranges::sort(all, {}, &Episode::start);
  std::vector<Episode> joined;
  for (const Episode& episode : all) {
    if (joined.empty() || episode.start > joined.back().end) {
      joined.push_back(episode);
    } else {
      joined.back() = {joined.back().start, std::max(joined.back().end, episode.end),
                       joined.back().holds || episode.holds};
    }
  }
  return joined;
}

void add_times(Finding& known, const Finding& other) {
  known.count = std::max(known.count, other.count);
  known.episodes = join_episodes(std::move(known.episodes), other.episodes);
  if (other.first && (!known.first || seconds_between(*other.first, *known.first) > 0)) {
    known.first = other.first;
  }
  if (other.last && (!known.last || seconds_between(*known.last, *other.last) > 0)) {
    known.last = other.last;
  }
}

// Whether the finding says that a GPU has stopped working altogether.
bool is_death(const Finding& finding) {
  return finding.code == 79U ||
         is_one_of(info(finding.id).name, "gpu.fell_off_bus gpu.frozen gpu.missing gpu.hang gpu.driver_error");
}

}  // namespace

void merge_finding(std::vector<Finding>& findings, Finding other) {
  constexpr size_t kMostEvidence = 4;
  const auto known = std::ranges::find_if(findings, [&](const Finding& one) { return is_same_fault(one, other); });
  if (known == findings.end()) {
    findings.push_back(std::move(other));
    return;
  }
  if (std::pair(other.severity, holds(other)) > std::pair(known->severity, holds(*known))) {
    std::swap(*known, other);
  }
  add_times(*known, other);
  for (Evidence& line : other.evidence) {
    if (known->evidence.size() < kMostEvidence && std::ranges::count(known->evidence, line) == 0) {
      known->evidence.push_back(std::move(line));
    }
  }
}

void defer_to_agent(std::vector<Finding>& findings, const std::string& host, const AgentReport& report,
                    bool is_watched) {
  // Over a span, the readings say more of jobs than the agent, which looks at the last minutes.
  const bool takes_jobs = report.covers_jobs && is_watched;
  const auto is_judged_by_agent = [&](const Finding& finding) {
    // No reading of a GPU shows how an inference server fares.
    return takes_jobs || finding.subject.kind == kServerSubject || !(finding.is_about_job() || finding.is_cause());
  };
  // Our own findings that stay come first.
  const auto replaced = std::ranges::stable_partition(findings, [&](const Finding& own) {
    const bool is_of_now = is_watched || (!own.episodes.empty() && own.episodes.back().holds);
    const bool was_judged = !own.episodes.empty() && own.episodes.front().start >= report.since;
    return !report.is_complete || !is_judged_by_agent(own) || (own.severity == Severity::info && !is_watched) ||
           !(is_of_now || was_judged);
  });
  const std::vector<Finding> own(std::make_move_iterator(replaced.begin()), std::make_move_iterator(replaced.end()));
  findings.erase(replaced.begin(), replaced.end());

  for (Finding said : report.findings) {
    if (!is_judged_by_agent(said)) {
      continue;
    }
    const std::string key(key_on_host(said));
    said.host = host;
    said.key = key;
    if (!host.empty()) {
      said.key.insert(0, host + "/");
    }
    said.caused_by.clear();
    // A finding that comes as a series in Prometheus has no text. Where we found the same, ours supplies it.
    const auto same = std::ranges::find_if(own, [&](const Finding& one) {
      return one.id == said.id && one.code == said.code && one.severity == said.severity &&
             one.subject.is_same_as(said.subject);
    });
    if (same != own.end() && !report.has_words) {
      const std::string workload = said.workload;
      said = *same;
      said.workload = workload;
    } else if (same != own.end() && said.episodes.empty()) {
      add_times(said, *same);
    }
    merge_finding(findings, std::move(said));
  }
}

void note_recovery(Finding& finding) {
  if (finding.severity == Severity::info || holds(finding)) {
    return;
  }
  if (is_death(finding)) {
    finding.summary += "; it has come back since";
    finding.advise(Remedy::watch,
                   "It needs no reboot now. Unless the node was repaired, check the GPU's power, cooling and seating.");
    return;
  }
  finding.summary += "; that has passed";
  if (finding.remedy == Remedy::reset_gpu || finding.remedy == Remedy::reboot) {
    finding.advise(Remedy::watch, "It needs no reset now. If it comes again, send the vendor this report.");
  }
}

}  // namespace gpusleuth::diagnosis
