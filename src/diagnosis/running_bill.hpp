#pragma once

#include "analysis/cost/bill.hpp"
#include "diagnosis/diagnoser.hpp"

namespace gpusleuth {

// Keeps a node's bill while its readings come in. It judges them as `fleet` judges a recording of them, so nothing
// fades, unlike in the Diagnoser that watches the node. It does no I/O, and is for one thread.
class RunningBill {
 public:
  struct Sums {
    std::shared_ptr<const Bill> bill;  // a job has its own row until a minute after its end
    std::map<Month, MonthBill> months;
  };

  // `billed_until` is the Unix time of an earlier run's last reading, or kUnknown. The time since then is billed like
  // any step between two readings: in full up to 10 s, and as one usual step beyond that.
  RunningBill(const Prices& prices, double billed_until);

  // Points come in order of time.
  void observe(const Point& point);

  // Returns the sums of this run, with all points so far. Call it between two ticks.
  [[nodiscard]] Sums sum_up();

 private:
  void bridge_restart(const Point& point);
  void note_gap(double from, double to);

  Diagnoser diagnoser_;
  Bill ended_jobs_;
  double billed_until_;
  double first_time_ = kUnknown;
  double last_time_ = kUnknown;
  std::map<Month, double> unread_seconds_;  // in gaps between the readings
  std::set<std::string> bridged_;           // the GPUs whose time since `billed_until_` has been billed
};

}  // namespace gpusleuth
