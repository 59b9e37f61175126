#pragma once

// What GPUs cost. `analyze`, `run`, `fleet` and a replay all add up here, so the same readings give the same sums.

#include <functional>
#include <span>

#include "analysis/cost/prices.hpp"
#include "model/billing/monthly_bill.hpp"

namespace gpusleuth {

// Sums up the hours and dollars of GPUs. Each second of a GPU counts once in the total, and once in each group of rows.
// It is for one thread.
class Bill {
 public:
  // Gives the name under which a GPU's job is listed.
  using JobNamer = std::function<std::string(const Entity&)>;

  explicit Bill(Prices prices, JobNamer name_job = &Entity::workload)
      : prices_(std::move(prices)), name_job_(std::move(name_job)) {}

  // Adds the periods of one host's GPUs, which may come in several calls. Other kinds of entity are skipped.
  void add(std::span<const EntitySummary> periods);

  // Adds time in which a GPU was held before the readings began. It is left out of the monthly forecast.
  void add_earlier(const EntitySummary& gpu, double seconds);

  // Merges the jobs that were last seen before that Unix time into the row "(others)".
  void merge_jobs_before(double time);

  // The length of the time that has readings, without its gaps.
  [[nodiscard]] double covered_seconds() const;

  // Returns the bill's rows. Their monthly forecasts come from this bill, or else from `pace`, such as one of only the
  // recent past.
  [[nodiscard]] Cost sum_up() const { return sum_up(*this); }
  [[nodiscard]] Cost sum_up(const Bill& pace) const;

  // Returns what a whole GPU has cost, with its instances. Absent for one that was never added.
  [[nodiscard]] std::optional<CostRow> of_gpu(const std::string& host, const std::string& name) const;

  // Returns the same time by calendar month, without that of add_earlier().
  [[nodiscard]] std::map<Month, MonthBill> months() const;

 private:
  // The sums behind one row.
  struct Account {
    CostRow all;
    CostRow earlier;                     // the part of it that is no part of the forecast
    std::map<FindingId, double> losses;  // in GPU-hours
    double seen = 0;                     // Unix time of its last reading

    void add(const Account& other);
  };

  // A GPU's free time is worked out last, since its MIG instances may be added before or after it.
  struct FreeTime {
    double seconds = 0;
    double split_seconds = 0;          // in which it was split, and known whole
    double instance_held_seconds = 0;  // these two are weighted by the instances' shares
    double instance_free_seconds = 0;
  };

  // A whole GPU.
  struct Gpu {
    Cost::Price price;
    CostRow held;
    std::map<Month, FreeTime> free_time;            // for each month in which it was read
    std::map<std::string, double> sampled_seconds;  // by the name of the GPU or of an instance
    double from = kUnknown;                         // Unix times of its first and last readings
    double to = kUnknown;

    [[nodiscard]] CostRow free(const FreeTime& time) const;
    [[nodiscard]] CostRow free() const;
  };

  using Accounts = std::map<std::string, Account>;  // by name; the empty name is for GPUs without one

  void add_period(const EntitySummary& period, Gpu& gpu, bool is_split);
  Gpu& gpu_of(const Entity& entity);
  CostRow add_held_time(const EntitySummary& period, const Gpu& gpu, double seconds, bool is_earlier);
  void add_to_owners(const Entity& gpu, const Account& entry);
  [[nodiscard]] Accounts accounts_by_label(const std::string& key) const;
  [[nodiscard]] Account free_account() const;

  Prices prices_;
  JobNamer name_job_;
  Account held_;
  std::array<Accounts, kCostGroups.size()> groups_;
  std::map<std::string, Accounts> labels_;  // by trait
  Account merged_jobs_;
  std::map<Month, MonthBill> held_by_month_;
  std::map<std::string, std::map<std::string, Gpu>> gpus_;  // by host and name
  std::map<std::string, Cost::Price> used_prices_;          // by model
};

}  // namespace gpusleuth
