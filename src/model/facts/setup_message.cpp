#include "model/facts/setup_message.hpp"

#include <algorithm>

namespace gpusleuth {
namespace {

// The words of the table's vendor column.
namespace vendors {
constexpr std::optional<Vendor> any;
constexpr std::optional<Vendor> nvidia = Vendor::nvidia;
constexpr std::optional<Vendor> amd = Vendor::amd;
}  // namespace vendors

constexpr auto kSetupFaults = std::to_array<SetupFaultInfo>({
#define SETUP_FAULT(name, id, severity, remedy, role, vendor, ...)                                 \
  {SetupFault::name,           #name,           FindingId::id, Severity::severity, Remedy::remedy, \
   SetupFaultInfo::Role::role, vendors::vendor, __VA_ARGS__},
#include "model/facts/setup_faults.inc"
#undef SETUP_FAULT
});

}  // namespace

std::span<const SetupFaultInfo> setup_faults() { return kSetupFaults; }

const SetupFaultInfo& info(SetupFault fault) { return kSetupFaults.at(static_cast<size_t>(fault)); }

const SetupFaultInfo* find_setup_fault(std::string_view name) {
  const auto* found = std::ranges::find(kSetupFaults, name, &SetupFaultInfo::name);
  if (found == kSetupFaults.end()) {
    return nullptr;
  }
  return found;
}

void add_setup_message(Facts& facts, SetupMessage message) {
  constexpr size_t kMostMessages = 256;
  SharedList<SetupMessage>& messages = facts.setup_messages;
  std::erase_if(messages, [&](const auto& known) {
    return known->fault == message.fault && known->values == message.values && known->pci == message.pci &&
           known->uuid == message.uuid;
  });
  if (messages.size() >= kMostMessages) {
    messages.erase(messages.begin());
  }
  messages.push_back(std::make_shared<const SetupMessage>(std::move(message)));
}

}  // namespace gpusleuth
