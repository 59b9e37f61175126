#pragma once

#include "analysis/causes/time_breakdown.hpp"

namespace gpusleuth::analysis {

// The means over the windows that had one cause, from which its advice and evidence are chosen.
struct CauseDetails {
  std::string_view leaf;  // Leaf::name, or "host_leak" for a leak of host memory
  Values means;
  Entity job;  // empty where there is none, like `disk`
  Entity disk;
  Measures measures;

  // Returns the mean size of the disk's reads in bytes. It is kUnknown where most of those are not the job's.
  [[nodiscard]] double read_size() const {
    const bool others_read = means[Signal::job_read_bytes] < 0.5 * means[Signal::disk_read_bytes];
    if (means[Signal::disk_reads] >= 1 && !others_read) {
      return means[Signal::disk_read_bytes] / means[Signal::disk_reads];
    }
    return kUnknown;
  }
  [[nodiscard]] bool has_small_reads() const { return read_size() < 64 * 1024 && !mostly_writes(); }
  [[nodiscard]] bool mostly_writes() const {
    if (means.has(Signal::job_read_bytes)) {
      return means[Signal::job_write_bytes] > means[Signal::job_read_bytes];
    }
    return means[Signal::disk_write_bytes] > means[Signal::disk_read_bytes];
  }
};

// Sets the advice and the next command for `cause.id`. Where the blame is `either`, it may narrow that to the code or
// the node.
void advise(const CauseDetails& details, Cause& cause);

// Returns the figures behind a cause as lines of text. Figures that were not recorded are left out.
std::vector<std::string> evidence_for(FindingId cause, const CauseDetails& details);

// Returns the tables of all advice as Markdown.
std::string describe_advice();

}  // namespace gpusleuth::analysis
