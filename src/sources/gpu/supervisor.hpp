#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "model/readings/frame.hpp"
#include "sources/gpu/recovery_check.hpp"
#include "sources/gpu/session.hpp"

namespace gpusleuth {

// Keeps one vendor's GPUs watched whatever its driver does. It starts a helper, replaces it when it hangs or dies, and
// checks whether GPUs that are down have recovered. It has no thread of its own and needs outside locking. Nothing here
// blocks.
class Supervisor {
 public:
  explicit Supervisor(GpuPlan plan);

  // These three do what Source's begin(), set_released() and note_events() promise. Call step() after the first two.
  void begin_round(TimePoint tick);
  void set_released(bool released);
  void note_events(std::span<const Event> events);

  // False while there is neither a helper nor a known GPU, so that step() need not follow begin_round().
  [[nodiscard]] bool has_work_on_ticks() const { return session_ || !table_.empty(); }

  // Does all that is due. Call it again when one of sockets() is readable, and at the latest at the time it returns.
  TimePoint step(TimePoint now);

  // Of the helper and the recovery check; -1 for one that does not run.
  [[nodiscard]] std::array<int, 2> sockets() const;

  // Whether waiting longer would bring no more readings for this tick.
  [[nodiscard]] bool settled() const;
  [[nodiscard]] bool holds_devices() { return session_ || recovery_check_ || killed_children_.count_unreaped() > 0; }

  // Whether a GPU or the driver has changed its state since the last call, which a scrape should show at once.
  bool consume_state_change();

  void contribute(Frame& frame, TimePoint now);

  // Counts the calling thread's CPU time as a cost of the core group.
  void add_overhead(double cpu_seconds);
  [[nodiscard]] double child_cpu_seconds();
  std::deque<ReadSchedule>& schedules() { return schedules_; }

 private:
  [[nodiscard]] TimePoint next_step(TimePoint now);
  [[nodiscard]] bool is_known_to_have_no_gpu(TimePoint now);
  void start_session(TimePoint now);
  void step_session(Session& session, TimePoint now);
  void handle(const Session::Ending& ending, TimePoint now);
  void end_session();
  void clear_failure();
  void fail_driver(const Error& error, TimePoint now);
  void step_recovery_check(TimePoint now);
  void start_recovery_check(unsigned known_count, TimePoint now);
  void end_recovery_check();
  [[nodiscard]] TimePoint next_recovery_check_time() const;
  [[nodiscard]] Duration longest_silence() const;

  GpuPlan plan_;
  std::deque<ReadSchedule> schedules_;
  GpuTable table_;
  SourceStatus status_;
  std::vector<Event> events_;
  bool released_ = false;

  std::optional<Session> session_;
  TimePoint next_start_;
  std::string listed_devices_;  // the plan's list_devices() when a helper was last started to look for GPUs
  TimePoint listed_at_;
  std::optional<TimePoint> failing_since_;       // since then, no helper has heard from every GPU
  TimePoint driver_down_at_ = TimePoint::max();  // from then on, a GPU that does not answer is `driver_down`
  Session::Options restrictions_;
  bool driver_request_failed_ = false;
  double restarts_after_hang_ = 0;
  double restarts_after_crash_ = 0;

  std::optional<RecoveryCheck> recovery_check_;
  TimePoint last_check_ended_;
  TimePoint last_recovery_;
  size_t checks_started_ = 0;
  ChildReaper killed_children_;

  std::tuple<unsigned, SourceState, bool> reported_;  // what consume_state_change() saw last
};

}  // namespace gpusleuth
