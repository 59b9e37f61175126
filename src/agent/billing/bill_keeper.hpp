#pragma once

#include "agent/workloads/background_task.hpp"
#include "analysis/cost/prices.hpp"
#include "model/billing/monthly_bill.hpp"

namespace gpusleuth {

class Bill;
class RunningBill;

// Keeps a node's bill across restarts: what its files held at the start, plus the sums of this run.
//
// Every 5 s it writes both together as the month's new total. Since it never adds to a file, a save that fails or is
// cut short loses nothing while the agent lives, and one that is repeated counts nothing twice. The sampling thread
// never waits for the disk.
class BillKeeper {
 public:
  // `stem` is that of BillFiles. Without one the bill is kept in memory only.
  BillKeeper(Prices prices, const std::string& stem);
  BillKeeper(const BillKeeper&) = delete;
  BillKeeper& operator=(const BillKeeper&) = delete;
  ~BillKeeper();

  // For the sampling thread. Points come in order of time.
  void observe(const Point& point);

  // For the sampling thread, after the last point. Saves what is left, and gives up on a disk that does not answer.
  void close();

  // For any thread. Returns the months that this run has loaded or added to, without reading the disk.
  [[nodiscard]] MonthlyBill recent() const;

  // For any thread. Returns every month, and waits for the disk to read the earlier ones.
  [[nodiscard]] MonthlyBill all() const;

  // For any thread. Returns the bill of this run alone, by job and GPU. It is null for the first seconds.
  [[nodiscard]] std::shared_ptr<const Bill> of_this_run() const;

  // For any thread. Whether the last save succeeded. Absent before the first, and if the bill is kept in memory only.
  [[nodiscard]] std::optional<bool> is_saved() const;

 private:
  struct SharedState;
  struct Saved {};

  bool begin(const Point& point);
  void sum_up();
  void start_saving(double time);

  Prices prices_;
  std::shared_ptr<SharedState> shared_;  // shared with the thread that saves, which may hang
  std::unique_ptr<RunningBill> running_;
  double slot_ = kUnknown;  // the number of the 5 s in which the latest point lies
  double time_ = kUnknown;  // of the latest point, in Unix seconds
  BackgroundTask<Saved> saver_{"bill", 0s};
};

}  // namespace gpusleuth
