#pragma once

#include <span>

#include "model/jobs/job_log.hpp"

namespace gpusleuth::doctor {

// An error's message can go on for so many lines. More mean that the program went on.
inline constexpr size_t kLinesOfOneMessage = 3;

// How well an event explains a failure by itself.
enum class Strength : uint8_t { none, symptom, stop, timeout, cause };

Strength strength_of(const LogEvent& event);

// Libraries say that they found no GPU and go on without, and a script goes on after a command that it did not find.
bool is_often_harmless(const LogEvent& event);

// A scheduler prints these when the job is over, long after what they explain.
bool is_late_notice(const LogEvent& event);

// Of events that belong together, the one that the others follow from. Null if all are warnings or markers.
const LogEvent* first_cause(std::span<const LogEvent> events);

}  // namespace gpusleuth::doctor
