#include "doctor/serving/server_states.hpp"

namespace gpusleuth::doctor {
namespace {

// A figure that the server does not give is NaN, which fails every comparison. So !(x > 0) means "0 or unknown".

constexpr size_t kFewestReadings = 3;

bool has_no_tokens(const ServerReading& reading) {
  return reading.generated_per_second == 0 && !(reading.prompt_per_second > 0);
}

// If only a few requests wait while many run, they only wait for the next step, which is no queue.
bool has_queue(const ServerReading& reading) {
  constexpr double kShareOfRunning = 0.1;
  // A server that only reads prompts, as for embeddings, has none running between its steps.
  const bool is_at_work = (reading.running > 0 && !has_no_tokens(reading)) || reading.prompt_per_second > 0;
  return reading.waiting >= 1 && reading.waiting >= kShareOfRunning * reading.running && is_at_work;
}

// More cache would not let more requests run than the server's limit allows.
bool waits_for_cache(const ServerReading& reading, const ServerSettings& settings) {
  return lacks_room(reading) && !(reading.running >= settings.most_running);
}

void extend(ServerStretch& stretch, const ServerReading& reading) {
  if (stretch.first == nullptr) {
    stretch.first = stretch.worst = &reading;
  }
  if (std::pair(reading.preemptions, reading.waiting) > std::pair(stretch.worst->preemptions, stretch.worst->waiting)) {
    stretch.worst = &reading;
  }
  stretch.last = &reading;
  stretch.seconds += reading.seconds;
  ++stretch.readings;
  stretch.preemptions += reading.preemptions;
  stretch.fewest_running = std::fmin(stretch.fewest_running, reading.running);
  stretch.most_running = std::fmax(stretch.most_running, reading.running);
}

// Groups the readings for which `holds` is true into stretches. While one is open, `ends(stretch, reading, pause)` says
// whether it is over before `reading`. `pause` is the time since the stretch's last reading, in seconds.
template <class Holds, class Ends>
std::vector<ServerStretch> find_stretches(EngineReadings readings, Holds holds, Ends ends) {
  std::vector<ServerStretch> stretches;
  bool is_open = false;
  double now = 0;
  // Until the end, `seconds_since` is the time of a stretch's last reading.
  for (const ServerReading& reading : readings) {
    is_open = is_open && !ends(stretches.back(), reading, now - stretches.back().seconds_since);
    now += reading.seconds;
    if (holds(reading)) {
      if (!std::exchange(is_open, true)) {
        stretches.emplace_back();
      }
      extend(stretches.back(), reading);
      stretches.back().seconds_since = now;
    }
  }
  for (ServerStretch& stretch : stretches) {
    stretch.seconds_since = now - stretch.seconds_since;
  }
  return stretches;
}

std::vector<ServerStretch> find_queues(EngineReadings readings, const ServerSettings& settings, bool for_cache) {
  constexpr double kLongestBreak = 10;
  constexpr double kShortestQueue = 30;
  std::vector<ServerStretch> stretches = find_stretches(
      readings,
      [&](const ServerReading& reading) {
        return has_queue(reading) && waits_for_cache(reading, settings) == for_cache;
      },
      [](const ServerStretch& /*stretch*/, const ServerReading& /*reading*/, double pause) {
        return pause > kLongestBreak;
      });
  for (ServerStretch& stretch : stretches) {
    double span = 0;
    std::for_each(stretch.first, stretch.last + 1, [&](const ServerReading& reading) { span += reading.seconds; });
    // Frequent short queues are normal traffic.
    stretch.is_proved =
        stretch.seconds >= kShortestQueue && stretch.readings >= kFewestReadings && stretch.seconds >= span * 2 / 3;
  }
  return stretches;
}

}  // namespace

// With few and long requests the cache is the limit well before it is full.
bool lacks_room(const ServerReading& reading) {
  constexpr double kFull = 0.85;
  return reading.kv_used >= kFull ||
         (reading.running > 0 && reading.kv_used + (reading.kv_used / reading.running) >= 1);
}

std::vector<ServerStretch> find_preemptions(EngineReadings readings) {
  constexpr double kMinute = 60;
  constexpr double kManyRequests = 10;
  const ServerReading* start = nullptr;
  double age = 0;
  std::vector<ServerStretch> stretches = find_stretches(
      readings, [](const ServerReading& reading) { return reading.preemptions > 0; },
      [&](const ServerStretch& stretch, const ServerReading& reading, double /*pause*/) {
        if (std::exchange(start, stretch.first) != stretch.first) {
          age = 0;
        }
        age += reading.seconds;
        return age > kMinute;
      });
  for (ServerStretch& stretch : stretches) {
    stretch.is_proved = stretch.preemptions >= kManyRequests || stretch.readings >= kFewestReadings;
  }
  return stretches;
}

std::vector<ServerStretch> find_queues_for_cache(EngineReadings readings, const ServerSettings& settings) {
  return find_queues(readings, settings, true);
}

std::vector<ServerStretch> find_other_queues(EngineReadings readings, const ServerSettings& settings) {
  return find_queues(readings, settings, false);
}

std::vector<ServerStretch> find_held_cache(EngineReadings readings, const ServerLog& server) {
  const ServerSettings& settings = server.settings;
  constexpr double kLeastHeld = 0.1;
  constexpr double kSlack = 0.01;
  constexpr double kLeastRise = 0.02;
  // A server that hands its cache to another keeps it for up to 8 minutes.
  const double shortest = settings.transfers_kv ? 600 : 120;
  const auto holds = [](const ServerReading& reading) {
    return reading.running == 0 && reading.waiting == 0 && reading.kv_used >= kLeastHeld &&
           !(reading.generated_per_second > 0) && !(reading.prompt_per_second > 0);
  };
  const auto ends = [&](const ServerStretch& stretch, const ServerReading& reading, double /*pause*/) {
    return reading.kv_used < stretch.last->kv_used - kSlack || (settings.transfers_kv && !holds(reading));
  };
  std::vector<ServerStretch> stretches = find_stretches(readings, holds, ends);
  for (ServerStretch& stretch : stretches) {
    // An idle vLLM stops logging, so its log shows a leak as more cache held after each bout of work.
    const bool grows = server.origin == ServerLog::Origin::log && stretch.readings >= kFewestReadings &&
                       !settings.transfers_kv && stretch.last->kv_used >= stretch.first->kv_used + kLeastRise;
    stretch.is_proved = grows || (stretch.seconds >= shortest && stretch.readings >= kFewestReadings);
    // It lasts through later work, until the cache is given back.
    const EngineReadings later(stretch.last + 1, std::to_address(readings.end()));
    if (&stretch == &stretches.back() &&
        std::ranges::none_of(later, [&](const ServerReading& reading) { return ends(stretch, reading, 0); })) {
      stretch.seconds_since = 0;
    }
  }
  return stretches;
}

std::vector<ServerStretch> find_standstills(EngineReadings readings) {
  constexpr double kShortest = 60;
  const auto holds = [](const ServerReading& reading) {
    return reading.running + reading.waiting > 0 && has_no_tokens(reading);
  };
  // A long prompt gives no token for a while, but fills the cache.
  std::vector<ServerStretch> stretches = find_stretches(
      readings, holds, [&](const ServerStretch& stretch, const ServerReading& reading, double /*pause*/) {
        return !holds(reading) || reading.kv_used != stretch.last->kv_used;
      });
  // After its last request was aborted, an older vLLM repeats its last figures. A queue that grows is no such repeat.
  for (ServerStretch& stretch : stretches) {
    stretch.is_proved = stretch.seconds >= kShortest && stretch.last->waiting > stretch.first->waiting;
  }
  return stretches;
}

}  // namespace gpusleuth::doctor
