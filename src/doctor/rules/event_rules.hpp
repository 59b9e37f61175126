#pragma once

#include "doctor/host_check.hpp"

namespace gpusleuth::doctor {

// Appends the findings, if any, that one event gives. It need not be among `node.facts`.
void judge_one_event(HostCheck& node, RepeatedEvent event);

// Gives a finding the event's count and times, and marks it as something that happened.
void date_by_event(Finding& finding, const RepeatedEvent& event);

}  // namespace gpusleuth::doctor
