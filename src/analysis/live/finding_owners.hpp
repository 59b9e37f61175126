#pragma once

#include <map>
#include <span>

#include "model/findings/finding.hpp"
#include "model/readings/frame.hpp"

namespace gpusleuth {

// Works out which job each finding concerns. For a state, that is the job that has the GPU now. For an event, it is the
// one that had the GPU then, even if the event has killed it.
class FindingOwners {
 public:
  // Call it for every frame, before name().
  void observe(const Frame& frame);
  // Sets each finding's workload, which stays empty where no job is known. `findings` must be a whole report's.
  void name(std::span<Finding> findings);

 private:
  // A job, and the Unix times between which it was seen.
  struct Owner {
    std::string workload;
    double since = 0;
    double until = 0;
  };
  // The job that an event was put down to, which stays until the event's count changes.
  struct Event {
    double count = 0;
    std::string workload;
  };

  [[nodiscard]] Owner latest_owner(const Subject& subject) const;
  [[nodiscard]] std::string owner_of_event(const Finding& finding, const Owner& owner) const;

  double now_ = 0;
  std::map<unsigned, Owner> processes_;   // by id, until a while after their end
  std::map<unsigned, Owner> gpu_owners_;  // the latest job of each GPU, by its index
  std::map<std::string, Event> events_;   // by a finding's key
};

}  // namespace gpusleuth
