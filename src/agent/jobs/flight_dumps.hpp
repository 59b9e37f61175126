#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/facts/facts.hpp"

namespace gpusleuth {

// Requests and reads the dumps of PyTorch's flight recorder, for the ranks of a job that run on this host. Use it from
// one thread.
class FlightDumps {
 public:
  // Finds out from the rank's environment where its dump and its request pipe are. Call it while the process still
  // runs.
  void add_rank(unsigned rank, unsigned pid);

  [[nodiscard]] size_t ranks() const { return ranks_.size(); }

  // Asks each rank that has a request pipe for a dump, and waits a few seconds at most for the dumps. Returns whether
  // any rank could be asked.
  bool request();

  // Returns the dumps that were written at or after `since`, in Unix seconds. After one read has timed out, it returns
  // none.
  SharedList<FlightRecord> read(double since);

 private:
  struct Rank {
    unsigned pid = 0;
    std::string pipe;  // the end of its path; empty if the job has not asked for one
    std::vector<std::string> dump_paths;
  };

  std::map<unsigned, Rank> ranks_;
  bool has_met_dead_mount_ = false;
};

}  // namespace gpusleuth
