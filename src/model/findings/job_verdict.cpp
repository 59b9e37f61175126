#include "model/findings/job_verdict.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth {

std::string describe_ranks(std::span<const unsigned> ranks) {
  constexpr size_t kMostRuns = 8;
  std::vector<std::string> runs;
  size_t first = 0;
  while (first < ranks.size() && runs.size() < kMostRuns) {
    size_t last = first;
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) {
      ++last;
    }
    if (last - first >= 2) {
      runs.push_back(fmt::format("{}-{}", ranks[first], ranks[last]));
      first = last + 1;
    } else {
      runs.push_back(std::to_string(ranks[first++]));
    }
  }
  if (first < ranks.size()) {
    runs.push_back(fmt::format("{} more", ranks.size() - first));
  }
  const std::string_view noun = ranks.size() == 1 ? "rank" : "ranks";
  if (runs.size() == 1) {
    return fmt::format("{} {}", noun, runs.front());
  }
  return fmt::format("{} {} and {}", noun, join(std::span(runs).first(runs.size() - 1), ", "), runs.back());
}

bool explains_a_failed_job(const Finding& finding) {
  return finding.blame && finding.severity > Severity::info && finding.caused_by.empty() &&
         !info(finding.id).name.starts_with("code.");
}

bool has_only_job_inputs(const Report& report) {
  const bool has_job =
      std::ranges::any_of(report.hosts, [](const HostReport& host) { return !host.facts.jobs.empty(); });
  return has_job && std::ranges::all_of(report.hosts, [](const HostReport& host) {
           const Facts& facts = host.facts;
           return !facts.live_at && facts.gpus.empty() && !facts.kernel_log && facts.events.empty() &&
                  facts.pci.empty() && facts.ports.empty() && facts.collective_tests.empty() &&
                  facts.driver_problems.empty();
         });
}

}  // namespace gpusleuth
