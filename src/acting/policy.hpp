#pragma once

// When a node leaves service and when it returns, for every scheduler. There is no I/O and no clock here.

#include <span>

#include "acting/node_check.hpp"
#include "acting/node_record.hpp"
#include "base/clock.hpp"

namespace gpusleuth::acting {

// Whether a node takes new jobs, and if not, who stopped it.
enum class ServiceState : uint8_t {
  in,
  out_by_us,      // and nobody else has asked for the same since
  out_by_others,  // also where they did so after us
};

struct PolicySettings {
  Duration confirm_after = 30s;  // how long a fault must hold before its node is taken out
  Duration return_after = 5min;  // how long the checks must pass before it returns
  unsigned most_percent = 10;    // of the nodes that may be out by us at once; it is rounded down, but to one at least
  unsigned most_faults = 3;      // a node that is taken out this often within the window stays out
  Duration fault_window = 24h;
};

// All that the policy needs to know about one node.
struct NodeStatus {
  ServiceState service = ServiceState::in;
  NodeRecord record;
  NodeCheck check;
  Duration unchanged_for{};  // how long every check has given this health_of(); zero at the first check
};

enum class Health : uint8_t {
  unknown,  // no answer, or one that cannot show that the recorded fault is gone
  faulty,
  passed,
};

// A node has passed only if the check covers everything that the record holds against it.
Health health_of(const NodeCheck& check, const NodeRecord& record);

enum class Action : uint8_t {
  none,
  take_out,      // cordon or drain it, and store the record
  put_back,      // uncordon or resume it, and store the record
  store_record,  // store the record, and leave its service as it is
};

enum class Reason : uint8_t {
  nothing_to_do,
  confirming_fault,  // the fault has not held for long enough
  fault,             // it is taken out, or stays out, for its fault
  limit_reached,     // it would be taken out, but too many nodes are
  keeps_failing,     // it is taken out, or stays out, until somebody else puts it back
  not_checked,       // it stays out, since nothing shows that its fault is gone
  confirming_repair,
  repaired,
  left_to_others,  // somebody else has taken it out, or has put it back
};

struct Decision {
  Action action = Action::none;
  Reason reason = Reason::nothing_to_do;
  std::string explanation;  // whole sentences on one line; that of take_out starts with describe_fault()
  NodeRecord record;        // as it is after the action
};

// How many of this many nodes may be out by us.
size_t most_nodes_out(size_t nodes, const PolicySettings& settings);

// One decision for each node, in their order. `nodes` are all the GPU nodes, and `now` is in Unix seconds. Where the
// limit leaves room for only some of the faulty nodes, the first get it.
std::vector<Decision> decide(std::span<const NodeStatus> nodes, const PolicySettings& settings, double now);

}  // namespace gpusleuth::acting
