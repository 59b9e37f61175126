#pragma once

#include <map>

#include "analysis/cost/prices.hpp"
#include "analysis/tracks/sample_clock.hpp"
#include "model/reports/node_view.hpp"

namespace gpusleuth {

class Bill;

// Adds up what each GPU of a watched node costs, and for what.
class CostMeter {
 public:
  explicit CostMeter(Prices prices) : prices_(std::move(prices)) {}

  void observe(const Point& point);

  // After its points. It shares each GPU's cost out among its tenants.
  void observe(const Frame& frame);

  // A clock that was set ahead by so much costs nothing.
  void shift(double seconds);

  // The analyser says which share of a job's time is lost. One that has kept all it has seen, as in a replay, gives a
  // bill too, and that replaces the sums so far.
  void learn(const Analysis& analysis);

  // Replaces the sums so far with those of a bill of that host. They may fall.
  void adopt(const Bill& bill, const std::string& host);

  // By the GPU's name.
  [[nodiscard]] std::optional<GpuSpending> of(const std::string& gpu) const;

  [[nodiscard]] const std::map<std::string, JobSpending>& jobs() const { return jobs_; }

 private:
  struct Account {
    GpuSpending spending;
    bool is_split = false;  // by MIG, so that its instances say what is held
    analysis::SampleClock clock;
    JobSpending unshared;  // booked since the last frame
  };

  [[nodiscard]] double loss_of(const std::string& gpu) const;
  void take_instances(const Gpu& gpu, Account& account) const;
  void share_out(const Gpu& gpu, Account& account, double time);

  Prices prices_;
  std::map<std::string, double> losses_;  // by the name of a GPU or an instance
  std::map<std::string, JobSpending> jobs_;
  std::map<std::string, Account> accounts_;
};

}  // namespace gpusleuth
