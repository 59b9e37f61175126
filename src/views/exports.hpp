#pragma once

// A job's stacks and timelines in the formats of other tools. docs/profiles.md describes them.

#include <functional>
#include <string_view>

#include "model/profiles/flame_graph.hpp"
#include "views/tracks.hpp"

namespace gpusleuth::views {

// Receives a file's text piece by piece. Each view is valid only during the call.
using TextSink = std::function<void(std::string_view)>;

// Writes a line for each stack, with its time in whole microseconds, as flamegraph.pl reads them. The time in which the
// GPU did not compute is under one more frame, "[GPU not computing]".
void write_folded_stacks(const FlameGraph& graph, const TextSink& sink);

// Writes speedscope's JSON. Each root gets a profile of all its time, and one of the time in which the GPU did not
// compute.
void write_speedscope(const FlameGraph& graph, const TextSink& sink);

// Writes Chrome's trace format, with the categories of the PyTorch profiler, so that our own reader takes it too.
void write_chrome_trace(const Alignment& job, const TextSink& sink);

}  // namespace gpusleuth::views
