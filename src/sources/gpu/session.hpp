#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "sources/gpu/gpu_table.hpp"
#include "sources/gpu/plan.hpp"
#include "sources/gpu/stall.hpp"
#include "sources/read_schedule.hpp"

namespace gpusleuth {

// The life of one helper process: sends it the requests that are due, files its replies in the table, and
// notices when it is of no more use. Nothing here blocks.
//
// GPUs are asked one after another, so that a call that stops everything is known. The next is asked early
// if one takes long, so that a slow GPU holds up no other.
class Session {
 public:
  // Why the helper must be replaced.
  struct Ending {
    enum class Cause : uint8_t { driver_error, inventory_changed, stall, crash };
    Cause cause;
    Error error;
    std::optional<unsigned> target;  // whose request caused it, where that is certain
    bool overlapping = false;        // the cause is uncertain because several requests were open
  };

  // Restrictions that follow from the failures of earlier helpers.
  struct Options {
    TimePoint one_at_a_time_until;  // requests do not overlap, so that the next hang shows which GPU causes it
    TimePoint no_events_until;      // the driver is not asked for events
  };

  // `schedules` is in the order of the plan's groups. It, the plan and the table must outlive the session.
  Session(HelperLink link, const GpuPlan& plan, std::deque<ReadSchedule>& schedules, GpuTable& table, Options options);

  // Queues a request for the driver and each GPU, unless the last round is still being sent.
  void begin_round(TimePoint tick);

  // Handles the replies, looks for overdue calls and sends the next requests. It appends the driver's events to
  // `events`. It returns an Ending when the helper is of no more use.
  std::optional<Ending> step(TimePoint now, std::vector<Event>& events);

  // Makes the next round read the error counters of the GPU that the event names, even if they are not yet due.
  void read_errors_soon(const Event& event);

  // When step() has work even if the socket stays silent.
  [[nodiscard]] TimePoint next_step() const;

  [[nodiscard]] int socket() const { return link_.socket.get(); }
  [[nodiscard]] TimePoint started() const { return started_; }

  // Absent until the driver has started.
  [[nodiscard]] const std::optional<Inventory>& inventory() const { return inventory_; }

  // Whether requests of this round have yet to be sent.
  [[nodiscard]] bool dispatching() const { return !queue_.empty(); }

  // Whether every request of this round is answered or known to hang.
  [[nodiscard]] bool settled() const;

  // Whether every GPU that is not quarantined has answered at least once.
  [[nodiscard]] bool all_have_answered() const { return all_have_answered_; }

  // Whether the driver has answered again after its first inventory.
  [[nodiscard]] bool has_polled_driver() const { return has_polled_driver_; }

  // How long the last whole round took.
  [[nodiscard]] double round_seconds() const { return round_seconds_; }

  // The agent's own CPU time for a round counts as a cost of the core group.
  void add_overhead(double cpu_seconds);

  ChildProcess& process() { return link_.process; }

 private:
  // What we know of the driver, or of one GPU.
  struct TargetState {
    std::optional<TimePoint> sent;  // of its open request, if it has one
    TimePoint tick;                 // of the round in which it was last asked
    bool hung = false;
    bool has_answered = false;
    std::vector<ReadTimer> timers;  // by the plan's groups
  };

  std::optional<Ending> handle_reply(Reply reply, TimePoint now, std::vector<Event>& events);
  std::optional<Ending> handle_inventory(Reply& reply, TimePoint now, std::vector<Event>& events);
  void record_costs(TargetState& target, const Reply& reply);
  Ending crashed(const Error& error, TimePoint now);
  bool was_paused(TimePoint now);
  std::optional<Ending> check_for_stalls(TimePoint now);
  void dispatch(TimePoint now);
  [[nodiscard]] std::optional<Request> request_for(unsigned target) const;
  [[nodiscard]] std::vector<OpenRequest> open_requests() const;

  // When the next request may be sent although the last is unanswered. Absent if the last is answered.
  [[nodiscard]] std::optional<TimePoint> next_dispatch_time() const;

  void check_all_answered();
  void report_costs();

  HelperLink link_;
  const GpuPlan& plan_;
  std::deque<ReadSchedule>& schedules_;
  GpuTable& table_;
  Options options_;
  TimePoint started_ = Clock::now();

  std::optional<Inventory> inventory_;
  std::vector<TargetState> targets_;
  std::deque<unsigned> queue_;
  unsigned last_sent_ = kDriverTarget;
  Answers answers_;
  TimePoint tick_;
  std::optional<TimePoint> round_started_;
  bool all_have_answered_ = false;
  bool has_polled_driver_ = false;
  double round_seconds_ = 0;
  double overhead_ = 0;
  TimePoint no_stall_check_until_;
};

}  // namespace gpusleuth
