#pragma once

#include <string>
#include <string_view>

#include "model/facts/facts.hpp"

// Whether what an event called for has happened.
namespace gpusleuth::doctor {

struct RecoveryAction {
  std::string_view words;
  Remedy remedy;
};

// By the number in Xid 154 and in NVML.
const RecoveryAction& describe_recovery(unsigned number);

// Whether the log has this recovery after the event's last line.
bool follows(const Facts& facts, const RepeatedEvent& event, std::string_view recovery);

// For an AMD hang: the reset of just its queue or ring that ended it. Null if there is none, or if the driver went on
// to reset the whole GPU.
const RepeatedEvent* find_queue_reset(const Facts& facts, const RepeatedEvent& hang);

bool was_reloaded(const Facts& facts, const RepeatedEvent& event);

// For a live node. Empty while the event counts, which it does wherever there is doubt.
std::string why_ended(const Facts& facts, const RepeatedEvent& event, Remedy remedy);

}  // namespace gpusleuth::doctor
