#pragma once

#include <deque>

#include "doctor/jobs/flight_job.hpp"

namespace gpusleuth::doctor {

// One operation, and the ranks for which it is the oldest unfinished one. Each list is in rising order.
struct Wait {
  RankCall call;                  // the call of the first of those ranks
  std::vector<unsigned> ranks;    // the ranks that wait in it
  std::vector<unsigned> absent;   // the ranks that have not called it, or have it queued behind another operation
  std::vector<unsigned> missing;  // the ranks that it may need and that have no dump

  // The dumps of `ranks` say that it ended, although another rank never called it. So either it failed, or the other
  // rank's dump is older.
  bool is_presumed = false;
};

// A rank that others wait for, and that waits for nobody.
struct Culprit {
  enum class Reason : uint8_t {
    never_called,     // it has nothing unfinished
    left_behind,      // it has not finished a collective that half of the group has, as after a GPU's error
    never_started,    // its GPU has not started a collective that other GPUs have
    stopped_calling,  // all are inside one collective, and most have queued more behind it than this rank
    no_dump,
  };

  Reason reason{};
  const Wait* wait = nullptr;  // one of the operations that it holds up
  RankCall call;               // its last one, or the one that it has not finished; without an entry if there is none
};

// Who waits for whom in a job, across its process groups. It points into the job's records.
struct WaitGraph {
  std::deque<Wait> waits;
  std::map<unsigned, const Wait*> wait_of;  // by rank
  std::map<unsigned, Culprit> culprits;     // by rank

  // Ranks without a dump that may be culprits too, or may wait for one. In rising order.
  std::vector<unsigned> undecided;

  // These are set only if there is no culprit, and then at most one of them is.
  const Wait* complete_wait = nullptr;  // no rank with a dump is absent from it, and yet it does not finish
  std::vector<const Wait*> cycle;       // each waits for a rank in the next, and the last for one in the first
};

// Follows who waits for whom, until it reaches ranks that wait for nobody.
WaitGraph trace_waits(const FlightJob& job);

// The peer's unfinished receive for this send, or its send for this receive. Absent unless the peer is working on it
// now.
std::optional<RankCall> find_counterpart(const FlightJob& job, RankCall transfer);

// Whether the dumps show that the job was making progress while they were written.
bool was_running(const FlightJob& job);

}  // namespace gpusleuth::doctor
