#pragma once

// What a host's time means once it is known how its job has gone on.

#include "analysis/settings.hpp"
#include "analysis/tracks/host_track.hpp"

namespace gpusleuth::analysis {

inline constexpr std::string_view kOnlyStartNote =
    "the readings show only the job's start; record it for longer to have its speed judged";

// A GPU's time with one job, settled.
struct JobPeriod {
  const GpuTrack* track;
  Ledger ledger;
  bool is_current;
};

struct Settlement {
  std::vector<JobPeriod> periods;
  Ledger host_alone;          // has time to judge only where no GPU was in use
  bool stands_still = false;  // the job has shown no sign of work for so long that it is taken to hang
  bool is_too_short = false;  // nothing but the job's start was seen
  std::string note;           // why nothing is said of the speed, where that needs saying
};

// The result points into `host`.
Settlement settle(const HostTrack& host, const Settings& settings);

}  // namespace gpusleuth::analysis
