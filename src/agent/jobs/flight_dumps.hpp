#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/facts/facts.hpp"

namespace gpusleuth {

// The dumps of PyTorch's flight recorder that a job's ranks on this host write.
class FlightDumps {
 public:
  // Notes where this rank's dump and pipe are, from its environment. Call it while the process runs.
  void add_rank(unsigned rank, unsigned pid);

  [[nodiscard]] size_t ranks() const { return ranks_.size(); }

  // Asks each rank that has a pipe for a dump, and waits a few seconds at most for them. Returns whether any has one.
  bool request();

  // The dumps that were written since then, in Unix seconds.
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
