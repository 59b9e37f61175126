#pragma once

#include <map>

#include "analysis/cost/prices.hpp"
#include "analysis/tracks/sample_clock.hpp"
#include "model/reports/node_view.hpp"

namespace gpusleuth {

class Bill;

// Adds up, tick by tick, what each GPU of a watched node costs: for work, for waste, and while it is free. It is for
// one thread.
class CostMeter {
 public:
  explicit CostMeter(Prices prices) : prices_(std::move(prices)) {}

  // Adds the cost of the time that a GPU's sample stands for. Other points are ignored.
  void observe(const Point& point);

  // Shares each GPU's new cost out among its tenants. Call it after the frame's points.
  void observe(const Frame& frame);

  // Call it when the machine's clock was set ahead by `seconds`, so that the jump costs nothing.
  void shift(double seconds);

  // Takes from a report which share of each GPU's time is lost. A report that covers all readings so far, as in a
  // replay, has a bill too, and that replaces the sums.
  void learn(const Analysis& analysis);

  // Replaces the sums so far with those of a bill of that host. They may fall.
  void adopt(const Bill& bill, const std::string& host);

  // Returns the sums of the whole GPU with that name. Absent before its first sample.
  [[nodiscard]] std::optional<GpuSpending> of(const std::string& gpu) const;

  // Returns the sums by workload. A job is dropped a minute after its end.
  [[nodiscard]] const std::map<std::string, JobSpending>& jobs() const { return jobs_; }

 private:
  struct Account {
    GpuSpending spending;
    bool is_split = false;  // by MIG, so that its instances say what is held
    analysis::SampleClock clock;
    JobSpending unshared;  // added since the last frame
  };

  [[nodiscard]] double loss_of(const std::string& gpu) const;
  void update_instances(const Gpu& gpu, Account& account) const;
  void share_out(const Gpu& gpu, Account& account, double time);

  Prices prices_;
  std::map<std::string, double> losses_;  // the share of the time that is lost, by the name of a GPU or an instance
  std::map<std::string, JobSpending> jobs_;
  std::map<std::string, Account> accounts_;
};

}  // namespace gpusleuth
