#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "model/findings/finding.hpp"

namespace gpusleuth::acting {

// All that the controller must remember of a node. The scheduler stores it on the node, so there is no database.
struct NodeRecord {
  enum class State : uint8_t {
    in_service,
    out,        // we took it out, and will put it back
    kept_out,   // we took it out, and its fault has come back too often
    overruled,  // somebody else put it back while the fault held
  };
  static constexpr std::array<std::string_view, 4> kStateNames{"in_service", "out", "kept_out", "overruled"};

  State state = State::in_service;
  std::string fault;           // the full id of the latest one, such as "gpu.xid:79"
  Layer layer = Layer::gpu;    // of that fault
  unsigned gpus = 0;           // how many the node had when it was taken out
  std::vector<int64_t> times;  // when we took it out lately, in Unix seconds, oldest first
  // Both hold names as fault_key() gives them.
  std::set<std::string> overruled;  // the critical faults that held when somebody else put it back
  std::set<std::string> faults;     // every critical one since it was taken out

  std::set<std::string> events;  // the full ids of those that only a log tells of
  int64_t event_time = 0;        // when the latest of these was first seen, in Unix seconds

  [[nodiscard]] bool is_out() const { return state == State::out || state == State::kept_out; }

  bool operator==(const NodeRecord&) const = default;
};

// The finding's full id and its place, such as "gpu.xid:79@0000:3b:00.0".
std::string fault_key(const Finding& fault);

// One word of printable ASCII without quotes, such as "state=out;fault=gpu.xid:79;layer=gpu;gpus=8;times=1752478754".
// It is empty for an empty record, which the scheduler need not store.
std::string write_record(const NodeRecord& record);

// The reverse. It passes over keys that it does not know, and fails for a value that it cannot read.
Result<NodeRecord> read_record(std::string_view text);

}  // namespace gpusleuth::acting
