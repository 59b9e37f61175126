#include "diagnosis/running_bill.hpp"

namespace gpusleuth {
namespace {

constexpr double kUsualStep = 1;
constexpr double kLongestStep = 10;

}  // namespace

RunningBill::RunningBill(const Prices& prices, double billed_until)
    : diagnoser_({}), ended_jobs_(prices), billed_until_(billed_until) {}

// Bills the time since the earlier run. A GPU's first reading stands for no time, so a copy of it is observed first,
// with an earlier time.
void RunningBill::bridge_restart(const Point& point) {
  const double step = point.time - billed_until_;
  if (step > 0 && point.time - first_time_ < kLongestStep && bridged_.insert(point.entity->name).second) {
    const double billed = step <= kLongestStep ? step : kUsualStep;
    diagnoser_.observe({point.time - billed, point.entity, point.values});
  }
}

// Counts a gap between two readings in the months of its two ends. The months between those have no bill at all.
void RunningBill::note_gap(double from, double to) {
  if (to - from <= kLongestStep) {
    return;
  }
  const Month month = month_of_reading(to);
  const double start = start_of(month);
  if (month != kUndated) {
    unread_seconds_[month] += to - std::fmax(from, start);
  }
  if (const Month before = month_of_reading(from); before != month && before != kUndated) {
    unread_seconds_[before] += end_of(before) - from;
  }
}

void RunningBill::observe(const Point& point) {
  if (point.entity->kind == EntityKind::gpu) {
    if (!is_known(first_time_)) {
      first_time_ = point.time;
      last_time_ = billed_until_;
    }
    note_gap(std::exchange(last_time_, point.time), point.time);
    bridge_restart(point);
  }
  diagnoser_.observe(point);
}

RunningBill::Sums RunningBill::sum_up() {
  constexpr double kJobsKeptSeconds = 60;
  diagnoser_.finish();
  ended_jobs_.add(diagnoser_.remove_ended_periods());
  ended_jobs_.merge_jobs_before(last_time_ - kJobsKeptSeconds);
  const auto all = std::make_shared<Bill>(ended_jobs_);
  all->add(diagnoser_.present_periods());
  std::map<Month, MonthBill> months = all->months();
  for (const auto& [month, seconds] : unread_seconds_) {
    months[month].unread_node_hours = seconds / 3600;
  }
  for (auto& [month, bill] : months) {
    bill.until = std::min(last_time_, end_of(month));
  }
  return {all, std::move(months)};
}

}  // namespace gpusleuth
