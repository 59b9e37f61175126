#include "analysis/cost/bill.hpp"

#include <set>

#include "analysis/causes/measures.hpp"
#include "analysis/cost/month_parts.hpp"
#include "model/billing/owner.hpp"
#include "model/hardware/mig.hpp"

namespace gpusleuth {
namespace {

constexpr double kRoundingError = 1e-9;  // in GPU-hours

// Returns the $0 for a part of a cost. Without a price, even that is unknown.
double zero_if_known(double dollars) { return is_known(dollars) ? 0 : kUnknown; }

// Returns the share of a period in which a job held the GPU. Time without a utilisation is not judged, and is taken to
// be like the rest. If there is no rest, the job's name and the GPU's memory decide.
double held_share_of(const EntitySummary& period, const MonthEnd& sums) {
  if (const double judged = sums.held_seconds + sums.free_seconds; judged > 0) {
    return sums.held_seconds / judged;
  }
  if (period.entity.workload.empty() && analysis::is_unheld(period.means)) {
    return 0;
  }
  return 1;
}

// Returns the part of a whole GPU that the entity is: less than 1 for a MIG instance.
double gpu_share_of(const Entity& entity) {
  if (is_mig_instance(entity)) {
    return mig_share(cut(entity.model, " ").second, entity.trait(traits::kParentModel));
  }
  return 1;
}

// Splits a period by month, in seconds of a whole GPU. For a GPU that `is_split` by MIG, its instances say what is
// held, so only the time in which it was whole or dead counts as held here.
std::vector<analysis::MonthPart> month_parts_of(const EntitySummary& period, bool is_split) {
  std::vector<analysis::MonthPart> running_sums;
  const auto add = [&](const MonthEnd& sums) {
    const double seconds = sums.seconds * gpu_share_of(period.entity);
    double held = seconds * held_share_of(period, sums);
    if (is_split) {
      held = std::min(sums.held_seconds, seconds);
    }
    running_sums.push_back({sums.month, seconds, held, held * sums.lost_share});
  };
  std::ranges::for_each(period.month_ends, add);
  add({period.month, period.seconds, period.held_seconds, period.free_seconds, period.lost_share});
  return analysis::split_by_month(std::move(running_sums));
}

CostRow held_figures(double seconds, double lost_seconds, const Cost::Price& price) {
  const double dollars = seconds / 3600 * price.per_hour;
  return {.gpu_hours = seconds / 3600,
          .wasted_gpu_hours = lost_seconds / 3600,
          .spent = dollars,
          .wasted = lost_seconds / 3600 * price.per_hour,
          .free = zero_if_known(dollars)};
}

// Where a log has the utilisation of a whole GPU beside that of its instances, only one of the two may be billed. This
// says which, for the periods of one host. It points into them.
class WholeGpus {
 public:
  explicit WholeGpus(std::span<const EntitySummary> periods) {
    const auto unheld_seconds = [](const EntitySummary& period) { return period.seconds - period.held_seconds; };
    for (const EntitySummary& period : periods) {
      if (period.entity.kind != EntityKind::gpu || is_mig_instance(period.entity)) {
        continue;
      }
      has_any_ = true;
      if (period.used) {
        const EntitySummary*& best = most_held_[period.entity.name];
        if (best == nullptr || unheld_seconds(period) < unheld_seconds(*best)) {
          best = &period;
        }
      }
    }
  }

  // Whether the instance's time is billed as that of its GPU.
  [[nodiscard]] bool cover(const EntitySummary& instance) const {
    const std::string parent = mig_parent_of(instance.entity);
    if (parent.empty()) {
      return has_any_;
    }
    const auto gpu = most_held_.find(parent);
    return gpu != most_held_.end() && gpu->second->held_seconds > gpu->second->seconds - (instance.seconds / 2);
  }

 private:
  bool has_any_ = false;
  std::map<std::string_view, const EntitySummary*> most_held_;  // by name: the period with the least unheld time
};

// A span of time, of which readings cover the share `density`.
struct Stretch {
  double from = 0;
  double to = 0;
  double density = 0;

  bool operator==(const Stretch&) const = default;
};

// Returns the seconds that the stretches cover together. Where they overlap, the densest counts.
double length_of(const std::vector<Stretch>& stretches) {
  std::vector<std::tuple<double, bool, double>> edges;  // the time, whether a stretch ends there, and its density
  for (const Stretch& stretch : stretches) {
    edges.emplace_back(stretch.from, false, stretch.density);
    edges.emplace_back(stretch.to, true, stretch.density);
  }
  std::ranges::sort(edges);
  std::multiset<double> open;
  double length = 0;
  double last = 0;
  for (const auto& [time, ends, density] : edges) {
    if (!open.empty()) {
      length += (time - last) * *open.rbegin();
    }
    last = time;
    if (ends) {
      open.erase(open.find(density));
    } else {
      open.insert(density);
    }
  }
  return length;
}

}  // namespace

void Bill::Account::add(const Account& other) {
  all.add(other.all);
  earlier.add(other.earlier);
  for (const auto& [cause, hours] : other.losses) {
    losses[cause] += hours;
  }
  seen = std::fmax(seen, other.seen);
}

CostRow Bill::Gpu::free(const FreeTime& time) const {
  const double hours =
      (time.seconds + std::max(time.split_seconds - time.instance_held_seconds, time.instance_free_seconds)) / 3600;
  const double dollars = hours * price.per_hour;
  return {
      .gpu_hours = hours, .free_gpu_hours = hours, .spent = dollars, .wasted = zero_if_known(dollars), .free = dollars};
}

CostRow Bill::Gpu::free() const {
  CostRow sum;
  for (const auto& [month, time] : free_time) {
    sum.add(free(time));
  }
  return sum;
}

// Returns the whole GPU that the entity is, or is an instance of. It is added and priced when first seen.
Bill::Gpu& Bill::gpu_of(const Entity& entity) {
  std::string model = entity.model;
  std::string name = entity.name;
  if (is_mig_instance(entity)) {
    model = entity.trait(traits::kParentModel);
    name = mig_parent_of(entity);
  }
  const auto [place, is_new] = gpus_[entity.host].try_emplace(name);
  Gpu& gpu = place->second;
  if (is_new || (!model.empty() && model != gpu.price.model)) {
    gpu.price = price_of(model, prices_);
    used_prices_.try_emplace(model, gpu.price);
  }
  return gpu;
}

CostRow Bill::add_held_time(const EntitySummary& period, const Gpu& gpu, double seconds, bool is_earlier) {
  if (!is_known(seconds) || seconds <= 0) {
    return {};
  }
  Account entry{held_figures(seconds, seconds * period.lost_share, gpu.price)};
  if (is_earlier) {
    entry.earlier = entry.all;
  }
  if (period.costliest) {
    entry.losses[*period.costliest] = entry.all.wasted_gpu_hours;
  }
  entry.seen = period.covered_to;
  add_to_owners(period.entity, entry);
  held_.add(entry);
  return entry.all;
}

void Bill::add_to_owners(const Entity& gpu, const Account& entry) {
  const auto share_out = [&](const std::string& key, Accounts& accounts) {
    const std::vector<std::string_view> owners = owners_of(gpu, key);
    const double share = 1 / static_cast<double>(owners.size());
    Account part{part_of(entry.all, share), part_of(entry.earlier, share), entry.losses, entry.seen};
    for (auto& [cause, hours] : part.losses) {
      hours *= share;
    }
    for (const std::string_view name : owners) {
      accounts[std::string(name)].add(part);
    }
  };
  groups_.front()[name_job_(gpu)].add(entry);
  for (size_t group = 1; group < groups_.size(); ++group) {
    share_out(std::string(kCostGroups.at(group)), groups_.at(group));
  }
  for (const auto& [key, value] : gpu.traits) {
    if (key.starts_with(traits::kLabelPrefix) && !labels_.contains(key)) {
      labels_[key] = accounts_by_label(key);
    }
  }
  for (auto& [key, accounts] : labels_) {
    share_out(key, accounts);
  }
}

// For a label that has not been seen yet, all time so far belongs to the unknown owner.
Bill::Accounts Bill::accounts_by_label(const std::string& key) const {
  if (const auto found = labels_.find(key); found != labels_.end()) {
    return found->second;
  }
  if (held_.all.gpu_hours > 0) {
    return Accounts{{"", held_}};
  }
  return {};
}

void Bill::add_period(const EntitySummary& period, Gpu& gpu, bool is_split) {
  gpu.sampled_seconds[period.entity.name] += period.seconds;
  gpu.from = std::fmin(gpu.from, period.covered_from);
  gpu.to = std::fmax(gpu.to, period.covered_to);
  double held_seconds = 0;
  for (const analysis::MonthPart& part : month_parts_of(period, is_split)) {
    if (!is_known(part.seconds) || part.seconds <= 0) {
      continue;
    }
    if (part.held_seconds > 0) {
      held_seconds += part.held_seconds;
      held_by_month_[part.month].add_held(period.entity, held_figures(part.held_seconds, part.lost_seconds, gpu.price));
    }
    FreeTime& free = gpu.free_time[part.month];
    const double rest = std::max(part.seconds - part.held_seconds, 0.0);
    if (is_mig_instance(period.entity)) {
      free.instance_held_seconds += part.held_seconds;
      free.instance_free_seconds += rest;
    } else if (!is_split) {
      free.seconds += rest;
    } else if (period.entity.workload.empty()) {
      // A job's recording has the GPU under the job's name, with only the job's instances. The rest is not its cost.
      free.split_seconds += rest;
    }
  }
  gpu.held.add(add_held_time(period, gpu, held_seconds, false));
}

void Bill::add(std::span<const EntitySummary> periods) {
  std::set<std::string> split;
  for (const EntitySummary& period : periods) {
    if (is_mig_instance(period.entity)) {
      split.insert(mig_parent_of(period.entity));
    }
  }
  const WholeGpus whole_gpus(periods);
  for (const EntitySummary& period : periods) {
    const Entity& entity = period.entity;
    const bool is_instance = is_mig_instance(entity);
    if (entity.kind == EntityKind::gpu && period.seconds > 0 && !(is_instance && whole_gpus.cover(period))) {
      add_period(period, gpu_of(entity), !is_instance && split.contains(entity.name));
    }
  }
}

void Bill::add_earlier(const EntitySummary& gpu, double seconds) {
  add_held_time(gpu, gpu_of(gpu.entity), seconds, true);
}

void Bill::merge_jobs_before(double time) {
  Accounts& jobs = groups_.front();
  for (auto job = jobs.begin(); job != jobs.end();) {
    if (!job->first.empty() && job->second.seen < time) {
      merged_jobs_.add(job->second);
      job = jobs.erase(job);
    } else {
      ++job;
    }
  }
}

double Bill::covered_seconds() const {
  std::vector<Stretch> stretches;
  double longest = 0;
  for (const auto& [host, gpus] : gpus_) {
    for (const auto& [name, gpu] : gpus) {
      double seconds = 0;
      for (const auto& [part, sampled] : gpu.sampled_seconds) {
        seconds = std::max(seconds, sampled);
      }
      longest = std::max(longest, seconds);
      const Stretch stretch{gpu.from, gpu.to, seconds / (gpu.to - gpu.from)};
      if (gpu.to > gpu.from && (stretches.empty() || stretches.back() != stretch)) {
        stretches.push_back(stretch);
      }
    }
  }
  return std::max(length_of(stretches), longest);
}

Bill::Account Bill::free_account() const {
  Account free;
  for (const auto& [host, gpus] : gpus_) {
    for (const auto& [name, gpu] : gpus) {
      if (const CostRow row = gpu.free(); row.gpu_hours > kRoundingError) {
        free.all.add(row);
      }
    }
  }
  return free;
}

Cost Bill::sum_up(const Bill& pace) const {
  const double covered = pace.covered_seconds();
  double spans_in_month = kUnknown;
  if (covered > 0) {
    spans_in_month = Cost::kHoursPerMonth * 3600 / covered;
  }
  const auto row_of = [&](CostRow::Kind kind, std::string name, const Account& account, const Account& paced) {
    constexpr double kSmallestLoss = 0.02;
    CostRow row = account.all;
    row.kind = kind;
    row.name = std::move(name);
    row.monthly_spent = std::max(paced.all.spent - std::fmax(paced.earlier.spent, 0), 0.0) * spans_in_month;
    row.monthly_wasted = std::max(paced.all.wasted - std::fmax(paced.earlier.wasted, 0), 0.0) * spans_in_month;
    const auto most = std::ranges::max_element(account.losses, {}, [](const auto& entry) { return entry.second; });
    if (most != account.losses.end() && most->second >= kSmallestLoss * row.gpu_hours) {
      row.costliest = most->first;
    }
    return row;
  };
  const Account free = free_account();
  Account paced_free = free;
  if (&pace != this) {
    paced_free = pace.free_account();
  }
  Account total = held_;
  total.add(free);
  Account paced_total = pace.held_;
  paced_total.add(paced_free);

  Cost cost{row_of(CostRow::Kind::total, "", total, paced_total)};
  cost.covered_seconds = covered;
  const auto rows_of = [&](std::string_view group, Accounts accounts, Accounts paced) {
    std::vector<CostRow> rows;
    for (const auto& [name, account] : paced) {
      accounts.try_emplace(name);
    }
    for (const auto& [name, account] : accounts) {
      if (name.empty()) {
        rows.push_back(
            row_of(CostRow::Kind::unnamed, fmt::format("(no {})", owner_kind_name(group)), account, paced[name]));
      } else {
        rows.push_back(row_of(CostRow::Kind::named, name, account, paced[name]));
      }
    }
    if (group == kCostGroups.front() && merged_jobs_.all.gpu_hours > 0) {
      rows.push_back(row_of(CostRow::Kind::others, kOthersRow, merged_jobs_, pace.merged_jobs_));
    }
    if (free.all.gpu_hours + paced_free.all.gpu_hours > 0) {
      rows.push_back(row_of(CostRow::Kind::free, kFreeRow, free, paced_free));
    }
    std::ranges::stable_sort(rows, {}, [](const CostRow& row) {
      return std::tuple(row.kind, -std::fmax(row.wasted, 0), -row.wasted_gpu_hours, -row.gpu_hours);
    });
    return rows;
  };
  for (size_t group = 0; group < groups_.size(); ++group) {
    cost.groups.at(group) = rows_of(kCostGroups.at(group), groups_.at(group), pace.groups_.at(group));
  }
  for (const Bill* bill : {this, &pace}) {
    for (const auto& [key, accounts] : bill->labels_) {
      if (!cost.labels.contains(key)) {
        cost.labels[key] = rows_of(key, accounts_by_label(key), pace.accounts_by_label(key));
      }
    }
  }
  cost.months = std::make_shared<const MonthlyBill>(MonthlyBill{months()});
  std::map<std::string, Cost::Price> prices = used_prices_;
  prices.insert(pace.used_prices_.begin(), pace.used_prices_.end());
  for (const auto& [model, price] : prices) {
    cost.prices.push_back(price);
  }
  return cost;
}

std::map<Month, MonthBill> Bill::months() const {
  std::map<Month, MonthBill> all = held_by_month_;
  for (const auto& [host, gpus] : gpus_) {
    for (const auto& [name, gpu] : gpus) {
      for (const auto& [month, time] : gpu.free_time) {
        MonthBill& bill = all[month];
        bill.add_price(gpu.price);
        if (const CostRow row = gpu.free(time); row.gpu_hours > kRoundingError) {
          bill.free.add(row);
        }
      }
    }
  }
  return all;
}

std::optional<CostRow> Bill::of_gpu(const std::string& host, const std::string& name) const {
  const auto gpus = gpus_.find(host);
  if (gpus == gpus_.end() || !gpus->second.contains(name)) {
    return std::nullopt;
  }
  const Gpu& gpu = gpus->second.at(name);
  CostRow row = gpu.held;
  row.add(gpu.free());
  return row;
}

}  // namespace gpusleuth
