#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "model/readings/frame.hpp"

namespace gpusleuth {

// Counts the events of one host. An Xid that both NVML and the kernel log report counts once.
class EventCounter {
 public:
  // `xid_window` is the span of DCGM_EXP_XID_ERRORS_COUNT. An Xid from before the agent started always counts in our
  // own series. It sets dcgm-exporter's last Xid only with `backlog_is_recent`, because a restart of dcgm-exporter
  // clears that gauge, and alerts that were written for it rely on this.
  EventCounter(Duration xid_window, bool backlog_is_recent)
      : window_(xid_window), backlog_is_recent_(backlog_is_recent) {}

  // Counts the frame's events. Returns whether there was a new Xid among them.
  bool observe(const Frame& frame);

  // Adds the counts to the frame. A GPU that only the kernel log names is added to it as well.
  void annotate(Frame& frame);

 private:
  using Key = std::tuple<EventKind, std::optional<PciAddress>, unsigned, std::string>;

  // A count of events that remembers on which tick each came, so that old ones can be dropped.
  class Recent {
   public:
    void add(TimePoint tick);
    bool remove_oldest();
    void forget_before(TimePoint limit);
    [[nodiscard]] double total() const { return total_; }

   private:
    std::deque<std::pair<TimePoint, double>> entries_;
    double total_ = 0;
  };

  struct Tally {
    double count = 0;  // with those from before the agent started
    double since_start = 0;
    double last_time = 0;
    Recent in_window;
    Recent awaiting_twin;  // Xids that only `awaiting_origin` has reported so far
    EventOrigin awaiting_origin = EventOrigin::kernel_log;
  };

  struct LastXid {
    unsigned code = 0;
    uint64_t order = 0;
  };

  // Returns whether the event was counted.
  bool count(const Event& event, TimePoint tick);
  void annotate_xid(Gpu& gpu, unsigned code, const Tally& tally) const;
  void set_last_xid(Gpu& gpu) const;

  Duration window_;
  bool backlog_is_recent_;
  std::map<Key, Tally> tallies_;
  std::map<std::pair<std::optional<PciAddress>, std::optional<unsigned>>, LastXid> last_xids_;  // by GPU and instance
  uint64_t xids_seen_ = 0;
};

}  // namespace gpusleuth
