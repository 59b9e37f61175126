#pragma once

#include <span>
#include <string>
#include <string_view>

#include "model/facts/gpu_facts.hpp"
#include "model/hardware/gpu.hpp"
#include "model/readings/series.hpp"

// The agent's readings as facts, whether they come from a frame or from a scrape.
namespace gpusleuth {

// Passes over fields that no rule reads.
void take_reading(GpuFacts& gpu, Field field, double value, const Evidence& from);

// `labels` are the values of those that the metric declares.
void take_sample(GpuFacts& gpu, Metric metric, std::span<const std::string> labels, double value, const Evidence& from);

// The signal that one of the agent's own series gives, if any. `first_label` is the first that the metric declares.
std::optional<Signal> signal_of_sample(Metric metric, std::string_view first_label);

bool may_give_signal(Metric metric);

// The same as take_reading() for any signal of a GPU.
void take_signal(GpuFacts& gpu, Signal signal, double value, const Evidence& from);

// The reverse: all signals that the facts hold, but for the error counters.
Values values_of(const GpuFacts& gpu);

// The name under which GpuFacts::errors has this signal; empty for one that is no error counter.
std::string_view error_counter_name(Signal signal);

bool is_judged(Field field);

// A name from a later release counts as `failing`.
GpuState gpu_state_named(std::string_view name);

}  // namespace gpusleuth
