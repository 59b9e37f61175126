#pragma once

// Turns the agent's readings into facts, whether they come from a frame or from a scrape.

#include <span>
#include <string>
#include <string_view>

#include "model/facts/gpu_facts.hpp"
#include "model/hardware/gpu.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth {

// Adds a field's value to the facts, unless no rule reads that field.
void add_reading_to_facts(GpuFacts& gpu, Field field, double value, const Evidence& from);

// Adds a sample of one of the agent's own series to the facts, unless no rule reads it. `labels` are the values of the
// labels that the metric declares.
void add_sample_to_facts(GpuFacts& gpu, Metric metric, std::span<const std::string> labels, double value,
                         const Evidence& from);

// The signal that one of the agent's own series gives, if any. `first_label` is the first that the metric declares.
std::optional<Signal> signal_of_sample(Metric metric, std::string_view first_label);

// Whether signal_of_sample() gives a signal for this metric with some label.
bool may_give_signal(Metric metric);

// Like add_reading_to_facts(), for any signal of a GPU.
void add_signal_to_facts(GpuFacts& gpu, Signal signal, double value, const Evidence& from);

// Returns all signals that the facts hold, except for the error counters.
Values values_of(const GpuFacts& gpu);

// The name under which GpuFacts::errors has this signal; empty for one that is no error counter.
std::string_view error_counter_name(Signal signal);

// Returns a reading as evidence quotes it: "87 C", or just the number where there is no unit.
std::string format_with_unit(double value, std::string_view unit);

// Returns what evidence names as the source of a live GPU's readings: "NVML" or "amdgpu".
std::string evidence_source_of(const Gpu& gpu);

// Whether a rule reads this field.
bool is_judged(Field field);

// Reads one of kGpuStateNames. An unknown name, as from a later release, counts as `failing`.
GpuState gpu_state_named(std::string_view name);

}  // namespace gpusleuth
