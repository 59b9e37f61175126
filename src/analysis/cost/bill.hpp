#pragma once

// What GPUs cost. `analyze`, `run`, `fleet` and a replay all add up here, so the same readings give the same sums.

#include <functional>
#include <span>

#include "analysis/cost/prices.hpp"
#include "model/billing/monthly_bill.hpp"

namespace gpusleuth {

// Each second of a GPU is booked once in the total, and once in each group of rows.
class Bill {
 public:
  // Gives the name under which a GPU's job is listed.
  using JobNamer = std::function<std::string(const Entity&)>;

  explicit Bill(Prices prices, JobNamer name_job = &Entity::workload)
      : prices_(std::move(prices)), name_job_(std::move(name_job)) {}

  // Books the periods of one host's GPUs. A host's may come in several calls. Other entities are passed over.
  void add(std::span<const EntitySummary> periods);

  // Books time in which a GPU was held before the readings began. It is no part of the forecast.
  void add_earlier(const EntitySummary& gpu, double seconds);

  // The jobs that were last seen before then are merged into the row of the others.
  void merge_jobs_before(double time);

  // The length of the time that has readings, without its gaps.
  [[nodiscard]] double covered_seconds() const;

  // Every row's month is at its mean pace over the covered time: of this bill, or of the one that is given.
  [[nodiscard]] Cost sum_up() const { return sum_up(*this); }
  [[nodiscard]] Cost sum_up(const Bill& pace) const;

  // What a whole GPU has cost, with its instances. Nothing for one that was never booked.
  [[nodiscard]] std::optional<CostRow> of_gpu(const std::string& host, const std::string& name) const;

  // The same time by calendar month, but for that of add_earlier().
  [[nodiscard]] std::map<Month, MonthBill> months() const;

 private:
  struct Account {
    CostRow all;
    CostRow earlier;                     // the part of it that is no part of the forecast
    std::map<FindingId, double> losses;  // in GPU-hours
    double seen = 0;

    void add(const Account& other);
  };

  // A GPU's free time is worked out last, since its MIG instances may be booked before or after it.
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
    double from = kUnknown;
    double to = kUnknown;

    [[nodiscard]] CostRow free(const FreeTime& time) const;
    [[nodiscard]] CostRow free() const;
  };

  using Accounts = std::map<std::string, Account>;  // by name; the empty name is for GPUs without one

  void add_period(const EntitySummary& period, Gpu& gpu, bool is_split);
  Gpu& gpu_of(const Entity& entity);
  CostRow book_held(const EntitySummary& period, const Gpu& gpu, double seconds, bool is_earlier);
  void book_holders(const Entity& gpu, const Account& entry);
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
