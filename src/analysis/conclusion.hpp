#pragma once

// Turns what the tracks have gathered into findings, summaries and a bill.

#include <set>

#include "analysis/tracks/classified_time.hpp"

namespace gpusleuth::analysis {

// The tracks by their host's name.
using Hosts = std::map<std::string, HostTrack>;

// Writes one host's part of a report. It refers to the tracks and to the analysis, which must outlive it.
struct HostReporter : ClassifiedTime {
  const Settings& settings;
  const std::string& host;
  const HostTrack& track;
  Analysis& analysis;
  size_t first_finding = 0;  // where this host's begin among the report's findings

  // Adds a finding on this host that held from `first` to `last`, with its id's own remedy and action. The reference is
  // valid until the next call.
  Finding& report(FindingId id, Severity severity, Subject subject, std::string summary,
                  const std::vector<std::string>& evidence, double first, double last) const;

  // Whether any of the host's GPUs has time to judge.
  [[nodiscard]] bool has_gpu_time() const {
    return std::ranges::any_of(periods, [](const JobPeriod& period) { return period.breakdown.judged_seconds() > 0; });
  }

  // "at 2025-07-14T07:39:14Z", or how far into the log that is.
  [[nodiscard]] std::string at(double time) const;

  // Returns the findings on this host so far. The view is valid until the next call of report().
  [[nodiscard]] std::span<Finding> own_findings() const {
    return std::span(analysis.report.findings).subspan(first_finding);
  }

  // Returns the job that `run` has recorded, or an empty entity.
  [[nodiscard]] Entity recorded_job() const;
};

// "at 2025-07-14T07:39:14Z", or how far after `start` that is in a log without dates.
std::string describe_time(const Settings& settings, double start, double time);

// Returns a GPU as the subject of a finding.
Subject subject_of(const Entity& gpu);

// The steps of conclude() for each host, in their order.

// Reports GPUs that froze, ran hot or fell silent.
void report_faults(const HostReporter& reporter);
// Reports a job's bad exit status.
void report_job_end(const HostReporter& reporter);
// Reports where each job's time went.
void report_causes(const HostReporter& reporter);
// Reports stops, slowdowns and leaks. Call it after report_causes().
void report_trends(const HostReporter& reporter);

// Runs the rules over time on all hosts. `first` and `last` are the Unix times of the first and the last point. The
// findings come in no order, and there is no verdict yet.
Analysis conclude(const Hosts& hosts, const Settings& settings, double first, double last);

}  // namespace gpusleuth::analysis
