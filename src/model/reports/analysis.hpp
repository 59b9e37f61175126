#pragma once

// The report on a job or a node: why it is slow, what to change, and what it costs.

#include <string>
#include <vector>

#include "model/readings/series.hpp"
#include "model/reports/report.hpp"

namespace gpusleuth {

struct MonthlyBill;
struct ProfileSummary;
struct ChartData;

// One question of the decision tree, with the mean of what was measured.
struct TreeStep {
  std::string question;
  std::string measured;  // empty where it was not recorded
  bool yes = false;
};

// The details of a `cause.` or `code.` finding: how much time it took, how it was found, and what to do.
struct Cause {
  std::string key;  // of its finding
  FindingId id{};
  Blame blame{};
  double seconds = 0;          // summed over GPUs
  double share = 0;            // of its job's time; of its GPU's for one that concerns a single GPU
  double lost = 0;             // the share of that time that would be saved without it; 0 where that is not measured
  std::vector<TreeStep> path;  // the way through the decision tree; empty for a profile's finding
  std::vector<std::string> advice;  // in the order in which to try it
  std::string next_command;         // a command that would show more; may be empty

  // Returns how many times as fast the job would be without this cause. That is an upper bound, since another limit may
  // come next. It is kUnknown where the loss is too small or too large for the figure to mean anything.
  [[nodiscard]] double gain() const {
    if (lost >= 0.02 && lost < 0.98) {
      return 1 / (1 - lost);
    }
    return kUnknown;
  }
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

// The sums of one entity's readings. A GPU has one summary for each job that it worked for. The fields from `used` on
// apply only to GPUs.
struct EntitySummary {
  Entity entity;
  double seconds = 0;  // that its readings cover
  Values means;
  bool used = true;                    // false for a GPU that no job held
  double lost_share = 0;               // of the time in which a GPU was held
  bool is_held = false;                // at the end of the readings
  bool is_current = true;              // false if the GPU has gone on to another job
  double held_seconds = 0;             // in which a job held it
  double busy_seconds = 0;             // in which its utilisation was high
  Values busy_means;                   // over those seconds
  std::optional<FindingId> costliest;  // the cause that lost the most
  double free_seconds = 0;             // in which nothing held it
  double joules = kUnknown;            // while it was held
  double covered_from = kUnknown;      // Unix time at which its readings start, without a lone first sample
  double covered_to = kUnknown;        // and at which they end, without a lone last one
  std::vector<MonthEnd> month_ends{};  // those that a GPU's period has crossed, in order
  Month month = 0;                     // of the time after the last of them
};

// A GPU's means since the last time that they were asked for, to compare it with its job's GPUs on other nodes.
struct Pace {
  EntityPointer gpu;
  double samples = 0;
  double seconds = 0;
  double utilization = kUnknown;  // in percent
  double sm_active = kUnknown;    // from 0 to 1
  double sm_clock = kUnknown;     // in MHz
  bool is_slowed = false;         // by heat or the power brake
  bool has_worked = false;
  double hung_seconds = 0;  // for how long its kernels have been spinning without doing work
};

// Adds to a sum that stays unknown until something known is added.
inline void add_known(double& sum, double more) {
  if (is_known(more)) {
    sum = std::fmax(sum, 0) + more;
  }
}

// One line of a bill. The wasted and the free hours are parts of `gpu_hours`, and likewise for the dollars. Dollars
// cover only the GPUs that have a price, and are kUnknown if none has.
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
  double monthly_spent = kUnknown;  // a forecast, if the covered time went on day and night for a month
  double monthly_wasted = kUnknown;
  std::optional<FindingId> costliest;  // the cause that wasted the most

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

// What the rows of a bill are grouped by, in the order of Cost::groups.
inline constexpr std::array<std::string_view, 4> kCostGroups{"job", "user", "namespace", "account"};
inline constexpr auto kOthersRow = "(others)";
inline constexpr auto kFreeRow = "(free)";

// A bill: its total, and the same again in rows for each group.
struct Cost : CostRow {
  struct Price {
    std::string model;
    double per_hour = kUnknown;  // dollars for one GPU
    bool given = false;          // by the user, not by our table
  };
  static constexpr double kHoursPerMonth = 730;

  double covered_seconds = 0;                                   // in which there were readings
  double kilowatt_hours = kUnknown;                             // of the GPUs alone, while they were held
  std::array<std::vector<CostRow>, kCostGroups.size()> groups;  // of the named rows, the most wasteful is first
  std::map<std::string, std::vector<CostRow>> labels;           // likewise, by the trait of a label
  std::vector<Price> prices;
  std::shared_ptr<const MonthlyBill> months;  // the same time by calendar month; may be null
};

// All that the Diagnoser concludes.
struct Analysis {
  Report report;                // faults first, then the causes in order of the time that they took
  Blame blame = Blame::nobody;  // for the finding in the headline
  std::string headline;
  std::string command;  // that `run` started; else empty
  std::optional<int> exit_status;
  double start = kUnknown;    // Unix seconds, where the input has dates
  double seconds = 0;         // from the first reading to the last
  double judged_seconds = 0;  // summed over GPUs, or of the hosts where none was recorded
  double startup_share = 0;   // of the GPUs' time, before the first work and after the last
  double steps = kUnknown;    // the last step that the job printed
  double steps_per_second = kUnknown;
  double utilization = kUnknown;  // percent, over the GPUs in use
  std::vector<Cause> causes;
  std::vector<EntitySummary> entities;
  std::optional<Cost> cost;
  std::vector<std::string> to_record;  // what to record next time to learn more, each to follow the word "record"
  std::vector<std::string> notes;
  std::shared_ptr<const ChartData> timeline;      // the data of the charts; null for a report without them
  std::shared_ptr<const ProfileSummary> profile;  // null without a trace or sampled stacks

  // Returns the finding's cause, or null if it has none. This searches all causes, so use a CauseIndex in a loop.
  [[nodiscard]] const Cause* cause_of(const Finding& finding) const {
    for (const Cause& cause : causes) {
      if (cause.key == finding.key) {
        return &cause;
      }
    }
    return nullptr;
  }
};

// Finds the causes of many findings quickly. It points into the analysis, which must outlive it and stay unchanged.
class CauseIndex {
 public:
  explicit CauseIndex(const Analysis& analysis) {
    for (const Cause& cause : analysis.causes) {
      by_key_.emplace(cause.key, &cause);
    }
  }

  // Returns the finding's cause, or null if it has none.
  [[nodiscard]] const Cause* cause_of(const Finding& finding) const {
    const auto found = by_key_.find(finding.key);
    if (found == by_key_.end()) {
      return nullptr;
    }
    return found->second;
  }

 private:
  std::map<std::string_view, const Cause*> by_key_;
};

}  // namespace gpusleuth
