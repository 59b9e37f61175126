#include "agent/billing/bill_keeper.hpp"

#include <cerrno>

#include "base/log.hpp"
#include "diagnosis/running_bill.hpp"
#include "store/bill_files.hpp"

namespace gpusleuth {

struct BillKeeper::SharedState {
  // Only the saving thread changes these.
  std::optional<BillFiles> files;
  std::map<Month, std::array<double, 3>> saved;  // a month's GPU-hours, waste and `until` when it was last written
  bool has_warned = false;

  // The mutex guards the rest.
  std::mutex mutex;
  std::map<Month, MonthBill> earlier;  // what the files held before this run. No month is written before it is here.
  std::map<Month, MonthBill> run;      // the sums of this run
  std::shared_ptr<const Bill> run_by_job;
  bool may_count = false;  // no other agent keeps this bill

  // Needs the mutex.
  [[nodiscard]] std::map<Month, MonthBill> totals() const {
    std::map<Month, MonthBill> months = earlier;
    for (const auto& [month, bill] : run) {
      months[month].add(bill);
      months[month].until = bill.until;
    }
    return months;
  }

  // Reads the month's file into `earlier`, unless that has been done.
  Status load(Month month) {
    if (const std::lock_guard lock(mutex); earlier.contains(month)) {
      return {};
    }
    return files->load(month).map([&](MonthBill bill) {
      const std::lock_guard lock(mutex);
      earlier[month] = std::move(bill);
    });
  }

  // Writes the month's earlier total plus `own`, unless `own` is as it was at the last write.
  Status write(Month month, const MonthBill& own) {
    const std::array state{own.total().gpu_hours, own.held.wasted_gpu_hours, own.until};
    if (saved[month] == state) {
      return {};
    }
    if (Status loaded = load(month); !loaded) {
      return loaded;
    }
    std::unique_lock lock(mutex);
    MonthBill bill = earlier.at(month);
    lock.unlock();
    bill.add(own);
    bill.until = own.until;
    Status written = files->save(month, bill);
    if (written) {
      saved[month] = state;
    }
    return written;
  }

  // Writes every month of this run, and logs when saving begins to fail or works again.
  Status save(Month now) {
    Status status = files->lock();
    const bool is_locked = status.has_value();
    if (is_locked) {
      // The month before is only shown, so trouble with it stops nothing.
      (void)load(std::max(now - 1, kUndated));
      status = load(now);
    }
    std::unique_lock lock(mutex);
    may_count = may_count || is_locked || status.error().code != EWOULDBLOCK;
    const std::map<Month, MonthBill> months = run;
    lock.unlock();
    for (auto month = months.begin(); is_locked && month != months.end(); ++month) {
      if (Status written = write(month->first, month->second); !written) {
        status = std::move(written);
      }
    }
    if (!status && !has_warned) {
      log::warning("The bill is not saved for now: {}", status.error().message);
    } else if (status && has_warned) {
      log::info("The bill is saved again");
    }
    has_warned = !status;
    return status;
  }
};

BillKeeper::BillKeeper(Prices prices, const std::string& stem)
    : prices_(std::move(prices)), shared_(std::make_shared<SharedState>()) {
  if (stem.empty()) {
    shared_->may_count = true;
  } else {
    shared_->files.emplace(stem);
  }
}

BillKeeper::~BillKeeper() = default;

void BillKeeper::start_saving(double time) {
  if (shared_->files) {
    saver_.start(0s, [shared = shared_, month = month_of_reading(time)] {
      return shared->save(month).map([] { return Saved(); });
    });
  }
}

// Counting begins with the first GPU's point, once the files have said up to what time it was billed. Returns whether
// it has begun.
bool BillKeeper::begin(const Point& point) {
  if (point.entity->kind != EntityKind::gpu || std::exchange(time_, point.time) == point.time) {
    return false;
  }
  start_saving(point.time);
  saver_.await(50ms);
  const std::lock_guard lock(shared_->mutex);
  if (shared_->may_count) {
    double billed_until = kUnknown;
    for (const auto& [month, bill] : shared_->earlier) {
      billed_until = std::fmax(billed_until, bill.until);
    }
    running_ = std::make_unique<RunningBill>(prices_, billed_until);
  }
  return shared_->may_count;
}

void BillKeeper::sum_up() {
  RunningBill::Sums sums = running_->sum_up();
  const std::lock_guard lock(shared_->mutex);
  shared_->run = std::move(sums.months);
  shared_->run_by_job = std::move(sums.bill);
}

void BillKeeper::observe(const Point& point) {
  constexpr double kSlotSeconds = 5;
  if (!running_ && !begin(point)) {
    return;
  }
  const double slot = std::floor(point.time / kSlotSeconds);
  if (is_known(slot_) && slot != slot_) {
    sum_up();
    start_saving(point.time);
  }
  slot_ = slot;
  time_ = point.time;
  running_->observe(point);
}

void BillKeeper::close() {
  constexpr Duration kTimeout = 2s;
  if (running_ && shared_->files) {
    sum_up();
    saver_.await(kTimeout);
    start_saving(time_);
    saver_.await(kTimeout);
  }
}

MonthlyBill BillKeeper::recent() const {
  const std::lock_guard lock(shared_->mutex);
  MonthlyBill bill{.months = shared_->totals()};
  std::erase_if(bill.months, [](const auto& entry) { return entry.second.total().gpu_hours <= 0; });
  return bill;
}

MonthlyBill BillKeeper::all() const {
  if (!shared_->files) {
    return recent();
  }
  // The files are read before the sums of this run. A month that is not loaded by then has not been written to either,
  // so its file holds nothing of this run.
  std::set<Month> loaded;
  std::unique_lock lock(shared_->mutex);
  for (const auto& [month, figures] : shared_->earlier) {
    loaded.insert(month);
  }
  lock.unlock();
  MonthlyBill bill = shared_->files->read_all(loaded);
  lock.lock();
  for (auto& [month, figures] : shared_->totals()) {
    if (!shared_->earlier.contains(month)) {
      bill.months[month].add(figures);
    } else if (figures.total().gpu_hours > 0) {
      bill.months[month] = std::move(figures);
    }
  }
  const bool counts = shared_->may_count;
  lock.unlock();
  if (const SourceStatus saving = saver_.status(); saving.state == SourceState::down) {
    if (counts) {
      bill.notes.push_back("the latest sums are not on disk, so a restart would lose them: " + saving.detail);
    } else {
      bill.notes.push_back("this agent only shows what is on disk: " + saving.detail);
    }
  }
  return bill;
}

std::shared_ptr<const Bill> BillKeeper::of_this_run() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->run_by_job;
}

std::optional<bool> BillKeeper::is_saved() const {
  const SourceState state = saver_.status().state;
  if (state != SourceState::up && state != SourceState::down) {
    return std::nullopt;
  }
  return state == SourceState::up;
}

}  // namespace gpusleuth
