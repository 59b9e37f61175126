#pragma once

// The flame graph and the timeline as the page reads them. web/src/profile/data.ts has the types.

#include <nlohmann/json_fwd.hpp>

#include "model/profiles/profile_summary.hpp"

namespace gpusleuth::views {

// Bounds on the size of the data, so that a browser can still draw it.
struct PageLimits {
  size_t frames = 200'000;    // in the flame graph; past it, the smallest count as their callers' own time
  size_t slices = 3'000'000;  // in the timeline; past it, short events that follow each other become one slice
};

// Returns an object with the keys "flame" and "timeline". Each is left out if there is nothing to show.
nlohmann::ordered_json page_data(const ProfileSummary& summary, const PageLimits& limits = {});

// These return the two parts. Each is null if there is nothing to show.
nlohmann::ordered_json flame_data(FlameGraph graph, size_t most_frames);
nlohmann::ordered_json timeline_data(const ProfileSummary& summary, size_t most_slices);

// Appends a number as digits of base64, the lowest first. Each holds 5 bits, and has 32 added if another follows.
void append_number(std::string& text, uint64_t number);

}  // namespace gpusleuth::views
