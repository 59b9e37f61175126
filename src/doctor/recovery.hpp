#pragma once

#include <string>
#include <string_view>

#include "model/facts/facts.hpp"

// Tells whether a fault in the kernel log is over, because the reset, reload or restart that it needed has happened.
namespace gpusleuth::doctor {

// A recovery that NVIDIA's driver can ask for.
struct RecoveryAction {
  std::string_view words;  // completes "the driver asks for ..."
  Remedy remedy;
};

// Looks one up by its number in Xid 154 and in NVML. An unknown number gives a general entry.
const RecoveryAction& describe_recovery(unsigned number);

// Whether a recovery event whose `detail` is `recovery` was logged for the same GPU after the event's last line.
bool follows(const Facts& facts, const RepeatedEvent& event, std::string_view recovery);

// For an AMD hang: the reset of just its queue or ring that ended it. Null if there is none, or if the driver went on
// to reset the whole GPU.
const RepeatedEvent* find_queue_reset(const Facts& facts, const RepeatedEvent& hang);

// Whether the driver was loaded again after the event, by a reboot or otherwise.
bool was_reloaded(const Facts& facts, const RepeatedEvent& event);

// Why an event on a live node no longer counts, given the remedy that it called for. Empty if it still counts, which it
// does whenever there is doubt.
std::string why_ended(const Facts& facts, const RepeatedEvent& event, Remedy remedy);

}  // namespace gpusleuth::doctor
