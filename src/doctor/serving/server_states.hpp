#pragma once

// What the readings of one engine of an inference server show. docs/serving.md has the thresholds in words.

#include <span>

#include "model/jobs/server_log.hpp"

namespace gpusleuth::doctor {

// Readings in which one state held, with at most short breaks. The pointers are into the engine's readings.
struct ServerStretch {
  const ServerReading* first = nullptr;
  const ServerReading* last = nullptr;
  const ServerReading* worst = nullptr;  // with the longest queue, or the most preemptions
  double seconds = 0;                    // in which the state held
  size_t readings = 0;
  double preemptions = 0;
  double fewest_running = kUnknown;
  double most_running = kUnknown;
  double seconds_since = 0;  // from its end to the engine's last reading
  bool is_proved = false;    // else it is too short or too slight for more than a hint
};

using EngineReadings = std::span<const ServerReading>;

// Whether the KV cache is full, or could not hold one more request of the average size of those that are running.
bool lacks_room(const ServerReading& reading);

// Each of these gives the stretches of one state, oldest first.

// Requests are interrupted. A stretch lasts a minute at most, and is proved if that happens often in it.
std::vector<ServerStretch> find_preemptions(EngineReadings readings);

// Requests wait while tokens flow, and the KV cache has no room for them.
std::vector<ServerStretch> find_queues_for_cache(EngineReadings readings, const ServerSettings& settings);

// Requests wait while tokens flow, though the KV cache has room or the limit on running requests is reached.
std::vector<ServerStretch> find_other_queues(EngineReadings readings, const ServerSettings& settings);

// The KV cache is in use while there is no request, and is not given back in between.
std::vector<ServerStretch> find_held_cache(EngineReadings readings, const ServerLog& server);

// There are requests, no token comes, and the KV cache does not change.
std::vector<ServerStretch> find_standstills(EngineReadings readings);

}  // namespace gpusleuth::doctor
