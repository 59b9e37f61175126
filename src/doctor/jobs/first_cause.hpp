#pragma once

#include <span>

#include "model/jobs/job_log.hpp"

// Picks the first cause of a failure among the events of a job's log.
namespace gpusleuth::doctor {

// An error's message can continue for this many lines. If more lines follow, the program went on.
inline constexpr size_t kLinesOfOneMessage = 3;

// How well an event explains a failure by itself, from not at all to fully. LogSignature::Role explains the levels.
enum class Strength : uint8_t { none, symptom, stop, timeout, cause };

Strength strength_of(const LogEvent& event);

// Whether it is an error that programs often survive. Libraries report that they found no GPU and go on without one,
// and a script goes on after a command that it did not find.
bool is_often_harmless(const LogEvent& event);

// Whether it is a scheduler's notice of an OOM kill or a failed node. Those are printed when the job is over, long
// after the errors that they explain.
bool is_late_notice(const LogEvent& event);

// Of events that belong together, the one that the others follow from. Null if all are warnings or markers.
const LogEvent* first_cause(std::span<const LogEvent> events);

}  // namespace gpusleuth::doctor
