#pragma once

// The last step in sorting a host's time by cause. What a pause or a slow start means depends on how the job went on,
// so that is decided only when a report is made.

#include "analysis/settings.hpp"
#include "analysis/tracks/host_track.hpp"

namespace gpusleuth::analysis {

inline constexpr std::string_view kOnlyStartNote =
    "the readings show only the job's start; record it for longer to have its speed judged";

// Where one GPU's time with one job went.
struct JobPeriod {
  const GpuTrack* track;
  TimeBreakdown breakdown;
  bool is_current;  // false if the GPU has gone on to another job
};

// Where the time of one host went.
struct ClassifiedTime {
  std::vector<JobPeriod> periods;
  TimeBreakdown host_alone;   // the host's own time; empty if a GPU was in use
  bool is_stalled = false;    // the job has shown no sign of work for so long that it is taken to hang
  bool is_too_short = false;  // nothing but the job's start was seen
  std::string note;           // why the speed is not judged, where that needs saying; else empty
};

// The result points into `host`, and is valid until that changes.
ClassifiedTime classify_time(const HostTrack& host, const Settings& settings);

}  // namespace gpusleuth::analysis
