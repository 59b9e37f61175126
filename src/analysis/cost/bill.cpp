#include "analysis/cost/bill.hpp"

#include <set>

#include "analysis/causes/measures.hpp"
#include "model/mig.hpp"

namespace gpusleuth {
namespace {

// Without a price, no part of a cost is known to be nothing.
double zero_if_known(double dollars) { return is_known(dollars) ? 0 : kUnknown; }

// Time without a utilisation is not judged, and is taken to be like the rest. Where there is no rest, the job's name
// and the memory tell.
double held_share_of(const EntitySummary& period) {
  if (const double judged = period.held_seconds + period.free_seconds; judged > 0) {
    return period.held_seconds / judged;
  }
  return period.entity.workload.empty() && analysis::is_unheld(period.means) ? 0 : 1;
}

// Of an instance, in seconds of a whole GPU.
double share_of(const Entity& entity) {
  return is_mig_instance(entity) ? mig_share(cut(entity.model, " ").second, entity.trait(traits::kParentModel)) : 1;
}

// Where a log has the utilisation of a whole GPU beside that of its instances, only one of them may be billed.
bool is_billed_through_its_gpu(const EntitySummary& instance, std::span<const EntitySummary> periods) {
  const std::string parent = mig_parent_of(instance.entity);
  return std::ranges::any_of(periods, [&](const EntitySummary& other) {
    const bool is_whole_gpu = other.entity.kind == EntityKind::gpu && !is_mig_instance(other.entity);
    return is_whole_gpu && (parent.empty() || (other.entity.name == parent && other.used &&
                                               other.held_seconds > other.seconds - (instance.seconds / 2)));
  });
}

// Readings from one time to another, which fill that share of it.
struct Stretch {
  double from = 0;
  double to = 0;
  double density = 0;

  bool operator==(const Stretch&) const = default;
};

// Each moment counts by the densest stretch that holds it.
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

CostRow Bill::Gpu::free() const {
  const double hours = (free_seconds + std::max(split_seconds - instance_held_seconds, instance_free_seconds)) / 3600;
  const double dollars = hours * price.per_hour;
  return {
      .gpu_hours = hours, .free_gpu_hours = hours, .spent = dollars, .wasted = zero_if_known(dollars), .free = dollars};
}

Bill::Gpu& Bill::gpu_of(const Entity& entity) {
  const bool is_instance = is_mig_instance(entity);
  const std::string model = is_instance ? entity.trait(traits::kParentModel) : entity.model;
  const auto [place, is_new] = gpus_[entity.host].try_emplace(is_instance ? mig_parent_of(entity) : entity.name);
  Gpu& gpu = place->second;
  if (is_new || (!model.empty() && model != gpu.price.model)) {
    gpu.price = price_of(model, prices_);
    used_prices_.try_emplace(model, gpu.price);
  }
  return gpu;
}

CostRow Bill::book_held(const EntitySummary& period, const Gpu& gpu, double seconds, bool is_earlier) {
  if (!(seconds > 0)) {
    return {};
  }
  const double hours = seconds / 3600;
  const double dollars = hours * gpu.price.per_hour;
  Account entry{{.gpu_hours = hours,
                 .wasted_gpu_hours = hours * period.lost_share,
                 .spent = dollars,
                 .wasted = dollars * period.lost_share,
                 .free = zero_if_known(dollars)}};
  if (is_earlier) {
    entry.earlier = entry.all;
  }
  if (period.costliest) {
    entry.losses[*period.costliest] = entry.all.wasted_gpu_hours;
  }
  entry.seen = period.covered_to;
  held_.add(entry);
  const Entity& entity = period.entity;
  const std::array names{name_job_(entity), entity.trait(traits::kUser), entity.trait(traits::kNamespace),
                         entity.trait(traits::kAccount)};
  for (size_t group = 0; group < names.size(); ++group) {
    groups_.at(group)[names.at(group)].add(entry);
  }
  return entry.all;
}

void Bill::add_period(const EntitySummary& period, Gpu& gpu, bool is_split) {
  gpu.sampled_seconds[period.entity.name] += period.seconds;
  gpu.from = std::fmin(gpu.from, period.covered_from);
  gpu.to = std::fmax(gpu.to, period.covered_to);
  if (is_split) {
    // Its instances say what is held, but for the time in which it was whole or dead.
    const double held = std::min(period.held_seconds, period.seconds);
    gpu.held.add(book_held(period, gpu, held, false));
    // A job's recording has the GPU under the job's name, with only the job's instances. The rest is not its cost.
    if (period.entity.workload.empty()) {
      gpu.split_seconds += period.seconds - held;
    }
    return;
  }
  const double seconds = period.seconds * share_of(period.entity);
  const double held = seconds * held_share_of(period);
  gpu.held.add(book_held(period, gpu, held, false));
  if (is_mig_instance(period.entity)) {
    gpu.instance_held_seconds += held;
    gpu.instance_free_seconds += seconds - held;
  } else {
    gpu.free_seconds += seconds - held;
  }
}

void Bill::add(std::span<const EntitySummary> periods) {
  std::set<std::string> split;
  for (const EntitySummary& period : periods) {
    if (is_mig_instance(period.entity)) {
      split.insert(mig_parent_of(period.entity));
    }
  }
  for (const EntitySummary& period : periods) {
    const Entity& entity = period.entity;
    const bool is_instance = is_mig_instance(entity);
    if (entity.kind == EntityKind::gpu && period.seconds > 0 &&
        !(is_instance && is_billed_through_its_gpu(period, periods))) {
      add_period(period, gpu_of(entity), !is_instance && split.contains(entity.name));
    }
  }
}

void Bill::add_earlier(const EntitySummary& gpu, double seconds) { book_held(gpu, gpu_of(gpu.entity), seconds, true); }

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
      if (const CostRow row = gpu.free(); row.gpu_hours > 1e-9) {
        free.all.add(row);
      }
    }
  }
  return free;
}

Cost Bill::sum_up(const Bill& pace) const {
  const double covered = pace.covered_seconds();
  const double spans_in_month = covered > 0 ? Cost::kHoursPerMonth * 3600 / covered : kUnknown;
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
  const Account paced_free = &pace == this ? free : pace.free_account();
  Account total = held_;
  total.add(free);
  Account paced_total = pace.held_;
  paced_total.add(paced_free);

  Cost cost{row_of(CostRow::Kind::total, "", total, paced_total)};
  cost.covered_seconds = covered;
  for (size_t group = 0; group < groups_.size(); ++group) {
    std::vector<CostRow>& rows = cost.groups.at(group);
    Accounts accounts = groups_.at(group);
    Accounts paced = pace.groups_.at(group);
    for (const auto& [name, account] : paced) {
      accounts.try_emplace(name);
    }
    for (const auto& [name, account] : accounts) {
      if (name.empty()) {
        rows.push_back(
            row_of(CostRow::Kind::unnamed, fmt::format("(no {})", kCostGroups.at(group)), account, paced[name]));
      } else {
        rows.push_back(row_of(CostRow::Kind::named, name, account, paced[name]));
      }
    }
    if (group == 0 && merged_jobs_.all.gpu_hours > 0) {
      rows.push_back(row_of(CostRow::Kind::others, kOthersRow, merged_jobs_, pace.merged_jobs_));
    }
    if (free.all.gpu_hours + paced_free.all.gpu_hours > 0) {
      rows.push_back(row_of(CostRow::Kind::free, kFreeRow, free, paced_free));
    }
    std::ranges::stable_sort(rows, {}, [](const CostRow& row) {
      return std::tuple(row.kind, -std::fmax(row.wasted, 0), -row.wasted_gpu_hours, -row.gpu_hours);
    });
  }
  std::map<std::string, Cost::Price> prices = used_prices_;
  prices.insert(pace.used_prices_.begin(), pace.used_prices_.end());
  for (const auto& [model, price] : prices) {
    cost.prices.push_back(price);
  }
  return cost;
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
