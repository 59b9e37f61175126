#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "model/facts/facts.hpp"

namespace gpusleuth {

enum class SetupFault : uint8_t {
#define SETUP_FAULT(name, ...) name,
#include "model/facts/setup_faults.inc"
#undef SETUP_FAULT
};

// One row of setup_faults.inc. The head of that file explains the columns.
struct SetupFaultInfo {
  enum class Role : uint8_t {
    stops_driver,   // it explains why the driver or nvidia-smi fails
    may_be_meant,   // the same, but it may be on purpose, so it is only information if the driver works
    only_explains,  // the same, but it is not reported unless something did fail
    other,          // it is reported, and explains no other finding
    not_a_fault,    // it is never reported
  };

  SetupFault fault{};
  std::string_view name;
  FindingId id{};
  Severity severity{};
  Remedy remedy{};
  Role role{};
  std::optional<Vendor> vendor;  // absent if it can concern either vendor
  std::string_view superseded_by;
  std::string_view summary;
  std::string_view action;
};

// In the order of the enumerators.
std::span<const SetupFaultInfo> setup_faults();

const SetupFaultInfo& info(SetupFault fault);

// Returns null if no fault has that name. A kernel event whose `detail` is such a name reports that fault.
const SetupFaultInfo* find_setup_fault(std::string_view name);

// What a tool, a service or a scheduler said of a node's set-up. The kernel's messages are Events instead, since
// those are also read live and are kept in bundles.
struct SetupMessage {
  SetupFault fault{};
  std::array<std::string, 2> values;  // what the fault's summary quotes; for an Xid, its code
  Evidence from;
  std::optional<PciAddress> pci;  // of the GPU, where the message names one in either way
  std::string uuid;
};

// Appends it, and drops an earlier one that says the same. A host keeps its latest 256.
void add_setup_message(Facts& facts, SetupMessage message);

}  // namespace gpusleuth
