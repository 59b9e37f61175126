#pragma once

#include <map>
#include <span>

#include "model/findings/finding.hpp"
#include "model/readings/frame.hpp"

namespace gpusleuth {

// Says which job each finding concerns: for a state the one that has the GPU now, and for an event the one that had it
// then, though the event may have killed it.
class FindingOwners {
 public:
  void observe(const Frame& frame);
  void name(std::span<Finding> findings);

 private:
  struct Holder {
    std::string workload;
    double since = 0;
    double until = 0;
  };
  struct Event {
    double count = 0;
    std::string workload;
  };

  [[nodiscard]] std::string owner_of_event(const Finding& finding, const Holder& holder) const;

  double now_ = 0;
  std::map<unsigned, Holder> processes_;  // by id, until a while after their end
  std::map<unsigned, Holder> holders_;    // the latest of each GPU
  std::map<std::string, Event> events_;   // by a finding's key
};

}  // namespace gpusleuth
