#pragma once

// Why a job is slow, what to change, and what it costs.

#include <string>
#include <vector>

#include "model/readings/series.hpp"
#include "model/reports/report.hpp"

namespace gpusleuth {

struct MonthlyBill;
struct ProfileSummary;
struct Timeline;

// One question of the decision tree, with the mean of what was measured.
struct TreeStep {
  std::string question;
  std::string measured;  // empty where it was not recorded
  bool yes = false;
};

// What the finding of a cause does not hold.
struct Cause {
  std::string key;  // of its finding
  FindingId id{};
  Blame blame{};
  double seconds = 0;  // summed over GPUs
  double share = 0;    // of its job's time; of its GPU's for one that concerns a single GPU
  double lost = 0;     // the share of that time that would be saved without it; 0 where that is not measured
  std::vector<TreeStep> path;
  std::vector<std::string> advice;
  std::string next_look;

  // At most, since another limit may come next.
  [[nodiscard]] double gain() const { return lost >= 0.02 && lost < 0.98 ? 1 / (1 - lost) : kUnknown; }
};

// A calendar month in UTC, as 12 * year + month - 1. It is 0 for readings without dates.
using Month = int32_t;

// The figures of an EntitySummary as they stood when a month ended.
struct MonthEnd {
  Month month = 0;
  double seconds = 0;
  double held_seconds = 0;
  double free_seconds = 0;
  double lost_share = 0;
};

struct EntitySummary {
  Entity entity;
  double seconds = 0;
  Values means;
  bool used = true;        // not a GPU that nothing held
  double lost_share = 0;   // of the time in which a GPU was held
  bool is_held = false;    // at the end
  bool is_current = true;  // not what a GPU did for an earlier job
  double held_seconds = 0;
  double busy_seconds = 0;
  Values busy_means;
  std::optional<FindingId> costliest;  // the cause that lost the most
  double free_seconds = 0;             // in which nothing held it
  double joules = kUnknown;            // while it was held
  double covered_from = kUnknown;      // the GPU's readings so far, without lone samples at either end
  double covered_to = kUnknown;
  std::vector<MonthEnd> month_ends{};  // those that a GPU's period has crossed, in order
  Month month = 0;                     // of the time after the last of them
};

// How a GPU has got on lately, to be held against its job's GPUs on other nodes.
struct Pace {
  EntityPointer gpu;
  double samples = 0;
  double seconds = 0;
  double utilization = kUnknown;
  double sm_active = kUnknown;
  double sm_clock = kUnknown;
  bool is_slowed = false;
  bool has_worked = false;
  double hung_seconds = 0;
};

// Adds to a sum that stays unknown until something known is added.
inline void add_known(double& sum, double more) {
  if (is_known(more)) {
    sum = std::fmax(sum, 0) + more;
  }
}

// A line of a bill. What was wasted and what was free are parts of the whole. Dollars are of the GPUs that have a
// price.
struct CostRow {
  // Rows are listed in this order. `unnamed` is of held GPUs whose job, user or namespace the input does not give.
  enum class Kind : uint8_t { total, named, others, unnamed, free };

  std::string name;
  Kind kind = Kind::total;
  double gpu_hours = 0;
  double wasted_gpu_hours = 0;
  double free_gpu_hours = 0;
  double spent = kUnknown;
  double wasted = kUnknown;
  double free = kUnknown;
  double monthly_spent = kUnknown;  // at the mean pace of the bill's covered time, day and night
  double monthly_wasted = kUnknown;
  std::optional<FindingId> costliest;

  // Adds the other's figures.
  void add(const CostRow& other) {
    gpu_hours += other.gpu_hours;
    wasted_gpu_hours += other.wasted_gpu_hours;
    free_gpu_hours += other.free_gpu_hours;
    for (const auto dollars :
         {&CostRow::spent, &CostRow::wasted, &CostRow::free, &CostRow::monthly_spent, &CostRow::monthly_wasted}) {
      add_known(this->*dollars, other.*dollars);
    }
  }
};

constexpr std::string_view name_of(CostRow::Kind kind) {
  constexpr std::array<std::string_view, 5> kNames{"total", "named", "others", "unnamed", "free"};
  return kNames.at(static_cast<size_t>(kind));
}

inline constexpr std::array<std::string_view, 4> kCostGroups{"job", "user", "namespace", "account"};
inline constexpr auto kOthersRow = "(others)";
inline constexpr auto kFreeRow = "(free)";

// A bill: its total, and the same again in rows for each group.
struct Cost : CostRow {
  struct Price {
    std::string model;
    double per_hour = kUnknown;
    bool given = false;  // by the user, not by our table
  };
  static constexpr double kHoursPerMonth = 730;

  double covered_seconds = 0;                                   // in which there were readings
  double kilowatt_hours = kUnknown;                             // of the GPUs alone, while they were held
  std::array<std::vector<CostRow>, kCostGroups.size()> groups;  // of the named rows, the most wasteful is first
  std::map<std::string, std::vector<CostRow>> labels;           // likewise, by the trait of a label
  std::vector<Price> prices;
  std::shared_ptr<const MonthlyBill> months;  // the same time by calendar month; may be null
};

struct Analysis {
  Report report;  // faults first, then the causes in order of the time that they took
  Blame blame = Blame::nobody;
  std::string headline;
  std::string command;
  std::optional<int> exit_status;
  double start = kUnknown;  // Unix seconds, where the input has dates
  double seconds = 0;
  double judged_seconds = 0;  // summed over GPUs, or of the hosts where none was recorded
  double startup_share = 0;   // of the GPUs' time, before the first work and after the last
  double steps = kUnknown;
  double steps_per_second = kUnknown;
  double utilization = kUnknown;  // percent, over the GPUs in use
  std::vector<Cause> causes;
  std::vector<EntitySummary> entities;
  std::optional<Cost> cost;
  std::vector<std::string> to_record;  // what would tell more
  std::vector<std::string> notes;
  std::shared_ptr<const Timeline> timeline;       // only for a report with charts
  std::shared_ptr<const ProfileSummary> profile;  // null without a trace or sampled stacks

  [[nodiscard]] const Cause* cause_of(const Finding& finding) const {
    for (const Cause& cause : causes) {
      if (cause.key == finding.key) {
        return &cause;
      }
    }
    return nullptr;
  }
};

}  // namespace gpusleuth
