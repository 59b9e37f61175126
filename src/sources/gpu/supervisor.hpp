#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "model/readings/frame.hpp"
#include "sources/gpu/scout.hpp"
#include "sources/gpu/session.hpp"

namespace gpusleuth {

// Keeps one vendor's GPUs watched through whatever its driver does: starts a helper, replaces it when it hangs
// or dies, and sends scouts after GPUs that are down. It has no thread of its own, and nothing here blocks.
class Supervisor {
 public:
  explicit Supervisor(GpuPlan plan);

  void begin_round(TimePoint tick);
  void set_released(bool released);
  void note_events(std::span<const Event> events);

  // To be called when one of sockets() is readable, and by the time that it returns.
  TimePoint step(TimePoint now);
  [[nodiscard]] std::array<int, 2> sockets() const;

  [[nodiscard]] bool settled() const;
  [[nodiscard]] bool holds_devices() { return session_ || scout_ || graveyard_.lingering() > 0; }

  // Whether something has happened since the last call that a scrape should show at once.
  bool take_news();

  void contribute(Frame& frame, TimePoint now);
  void add_overhead(double cpu_seconds);
  [[nodiscard]] double child_cpu_seconds();
  std::deque<SamplingPace>& paces() { return paces_; }

 private:
  void start_session(TimePoint now);
  void step_session(Session& session, TimePoint now);
  void handle(const Session::Ending& ending, TimePoint now);
  void end_session();
  void end_trouble();
  void fail_driver(const Error& error, TimePoint now);
  void step_scout(TimePoint now);
  void start_scout(unsigned known_count, TimePoint now);
  void end_scout();
  [[nodiscard]] TimePoint next_scout_time() const;
  [[nodiscard]] Duration longest_silence() const;

  GpuPlan plan_;
  std::deque<SamplingPace> paces_;
  GpuTable table_;
  SourceStatus status_;
  std::vector<Event> events_;
  bool released_ = false;

  std::optional<Session> session_;
  TimePoint next_start_;
  std::optional<TimePoint> trouble_since_;       // no helper has heard from every GPU since
  TimePoint driver_down_at_ = TimePoint::max();  // from then on, silence counts against the GPUs
  Session::Options cautions_;
  bool driver_lane_failed_ = false;
  double restarts_after_hang_ = 0;
  double restarts_after_crash_ = 0;

  std::optional<Scout> scout_;
  TimePoint last_scout_ended_;
  TimePoint last_recovery_;
  size_t scouts_sent_ = 0;
  Graveyard graveyard_;

  std::tuple<unsigned, SourceState, bool> reported_;
};

}  // namespace gpusleuth
