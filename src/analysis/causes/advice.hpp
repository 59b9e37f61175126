#pragma once

#include "analysis/causes/ledger.hpp"

namespace gpusleuth::analysis {

// What a cause's windows looked like.
struct Situation {
  std::string_view leaf;
  Values means;
  Entity job;  // empty where there is none, like `disk`
  Entity disk;
  Measures measures;

  // In bytes, at the device; unknown where most reads there are not the job's.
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

// Sets the advice and the next look, and may say more exactly whose matter it is.
void advise(const Situation& situation, Cause& cause);

// The figures behind a cause, a line each.
std::vector<std::string> evidence_for(FindingId cause, const Situation& situation);

// As Markdown.
std::string describe_advice();

}  // namespace gpusleuth::analysis
