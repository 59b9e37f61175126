#pragma once

// For a node that has checked itself, as in Slurm's prolog, and asks to be taken out under the controller's rules.

#include "acting/scheduler.hpp"

namespace gpusleuth::acting {

struct SelfCheck {
  std::string node;
  NodeCheck check;  // with a critical fault
  PolicySettings policy;
  bool is_dry_run = false;
  bool stays_out = false;  // the controller is not to put it back, since its agent would not show this fault
};

struct SelfCheckOutcome {
  bool is_out = false;       // of service, by us or by others
  std::string message;       // what was done, or why not
  bool is_starting = false;  // it stays in service, since it has just booted and its fault may pass
};

// Takes the node out at once, unless the limit is reached, or somebody else has taken it out or has overruled the
// controller. Many nodes may call it at the same time, and the limit still holds once they have returned. It waits for
// up to 15 s, beside the scheduler's calls.
Result<SelfCheckOutcome> take_self_out(Scheduler& scheduler, const SelfCheck& request);

}  // namespace gpusleuth::acting
