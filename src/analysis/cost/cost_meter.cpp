#include "analysis/cost/cost_meter.hpp"

#include <algorithm>

#include "analysis/causes/measures.hpp"
#include "analysis/cost/bill.hpp"
#include "model/billing/tenant_usage.hpp"
#include "model/hardware/mig.hpp"

namespace gpusleuth {

namespace {

// Returns the instance's part of its GPU. A MIG instance counts by its compute slices, as in every bill. AMD's
// partitions are all of one size.
double instance_share_of(const Gpu& gpu, const GpuInstance& instance) {
  if (gpu.identity.vendor == Vendor::nvidia) {
    return mig_share(instance.profile, gpu.identity[Attribute::model]);
  }
  return 1 / static_cast<double>(gpu.instances.size());
}

// Returns the tenant's part of the whole GPU. Tenants of the same instance split it by the memory that they hold, or
// evenly if that is not known.
double tenant_share_of(const Gpu& gpu, const Tenant& tenant) {
  double part = 1;
  if (const auto instance = std::ranges::find(gpu.instances, tenant.instance, &GpuInstance::id);
      instance != gpu.instances.end()) {
    part = instance_share_of(gpu, *instance);
  }
  double sharers = 0;
  double memory = 0;
  for (const Tenant& other : gpu.tenants) {
    if (other.instance == tenant.instance) {
      ++sharers;
      memory += usage_of(gpu, other).memory_bytes.value_or(kUnknown);
    }
  }
  if (memory > 0) {
    return part * (usage_of(gpu, tenant).memory_bytes.value_or(0) / memory);
  }
  return part * (1 / sharers);
}

}  // namespace

double CostMeter::loss_of(const std::string& gpu) const {
  const auto found = losses_.find(gpu);
  if (found == losses_.end()) {
    return 0;
  }
  return found->second;
}

void CostMeter::update_instances(const Gpu& gpu, Account& account) const {
  account.is_split = gpu.identity.vendor == Vendor::nvidia && !gpu.instances.empty();
  double held = 0;
  double lost = 0;
  for (const GpuInstance& instance : gpu.instances) {
    if (!tenants_of(gpu, instance.id).empty() ||
        (gpu.processes && std::ranges::count(*gpu.processes, std::optional(instance.id), &GpuProcess::instance) > 0)) {
      held += instance_share_of(gpu, instance);
      lost += instance_share_of(gpu, instance) * loss_of(fmt::format("{}.{}", gpu.index.value_or(0), instance.id));
    }
  }
  if (account.is_split) {
    account.spending.held_share = std::min(held, 1.0);
    account.spending.lost_share = 0;
    if (held > 0) {
      account.spending.lost_share = lost / held;
    }
  }
}

void CostMeter::share_out(const Gpu& gpu, Account& account, double time) {
  const std::string name = std::to_string(gpu.index.value_or(0));
  std::vector<JobSpending> weights;
  JobSpending all;
  for (const Tenant& tenant : gpu.tenants) {
    double loss = account.spending.lost_share;
    if (is_down(gpu.state)) {
      loss = 1;
    } else if (tenant.instance && gpu.identity.vendor == Vendor::nvidia) {
      loss = loss_of(fmt::format("{}.{}", name, *tenant.instance));
    }
    const double share = tenant_share_of(gpu, tenant);
    const double lost = share * loss;
    weights.push_back({share - lost, lost});
    all.working += share - lost;
    all.wasted += lost;
  }
  // The part that processes of no known job hold is billed to no job.
  const GpuSpending& now = account.spending;
  constexpr double kTiny = 1e-12;
  all.working = std::max({all.working, now.held_share * (1 - now.lost_share), kTiny});
  all.wasted = std::max({all.wasted, now.held_share * now.lost_share, kTiny});
  const JobSpending dollars = std::exchange(account.unshared, {});
  for (size_t at = 0; at < weights.size(); ++at) {
    JobSpending& job = jobs_[gpu.tenants[at].workload];
    job.working += dollars.working * weights[at].working / all.working;
    job.wasted += dollars.wasted * weights[at].wasted / all.wasted;
    job.seen = time;
  }
}

void CostMeter::observe(const Frame& frame) {
  // Long enough for a last scrape.
  constexpr double kKeptSeconds = 60;
  constexpr size_t kMostJobs = 1024;
  for (const Gpu& gpu : frame.gpus) {
    if (!gpu.index) {
      continue;
    }
    const auto account = accounts_.find(std::to_string(*gpu.index));
    if (account == accounts_.end()) {
      continue;
    }
    if (is_known(account->second.spending.price.per_hour)) {
      share_out(gpu, account->second, frame.time);
    }
    update_instances(gpu, account->second);
  }
  double kept = kKeptSeconds;
  if (jobs_.size() >= kMostJobs) {
    kept = 0;
  }
  std::erase_if(jobs_, [&](const auto& job) { return std::abs(frame.time - job.second.seen) > kept; });
}

void CostMeter::observe(const Point& point) {
  const Entity& gpu = *point.entity;
  if (gpu.kind != EntityKind::gpu || is_mig_instance(gpu)) {
    return;
  }
  const auto [place, is_new] = accounts_.try_emplace(gpu.name);
  Account& account = place->second;
  GpuSpending& spending = account.spending;
  if (is_new || spending.price.model != gpu.model) {
    spending.price = price_of(gpu.model, prices_);
  }
  const bool is_down = gpu.traits.contains(traits::kTrouble);
  if (is_down) {
    spending.held_share = spending.lost_share = 1;
  } else if (!account.is_split) {
    if (point.values.has(Signal::fb_used) || is_known(analysis::utilization_of(point.values))) {
      if (!gpu.workload.empty() || !analysis::is_unheld(point.values)) {
        spending.held_share = 1;
      } else {
        spending.held_share = 0;
      }
    }
    spending.lost_share = loss_of(gpu.name);
  }
  const double seconds = account.clock.advance(point.time);
  spending.covered_seconds += seconds;
  if (const double dollars = spending.price.per_hour * seconds / 3600; dollars > 0) {
    const double held = dollars * spending.held_share;
    const double wasted = held * spending.lost_share;
    spending.free += dollars - held;
    spending.wasted += wasted;
    spending.working += held - wasted;
    account.unshared.wasted += wasted;
    account.unshared.working += held - wasted;
  }
}

void CostMeter::shift(double seconds) {
  for (auto& [name, account] : accounts_) {
    account.clock.shift(seconds);
  }
  for (auto& [workload, job] : jobs_) {
    job.seen += seconds;
  }
}

void CostMeter::learn(const Analysis& analysis) {
  losses_.clear();
  // A GPU's present job comes last.
  for (const EntitySummary& summary : analysis.entities) {
    if (summary.entity.kind == EntityKind::gpu) {
      losses_[summary.entity.name] = std::clamp(summary.lost_share, 0.0, 1.0);
    }
  }
  if (analysis.cost) {
    Bill bill(prices_);
    bill.add(analysis.entities);
    adopt(bill, analysis.entities.front().entity.host);
  }
}

void CostMeter::adopt(const Bill& bill, const std::string& host) {
  const Cost cost = bill.sum_up();
  for (auto& [name, account] : accounts_) {
    const CostRow row = bill.of_gpu(host, name).value_or(CostRow());
    GpuSpending& spending = account.spending;
    spending.working = std::fmax(row.spent - row.wasted - row.free, 0);
    spending.wasted = std::fmax(row.wasted, 0);
    spending.free = std::fmax(row.free, 0);
    spending.covered_seconds = cost.covered_seconds;
  }
  jobs_.clear();
  for (const CostRow& job : cost.groups.front()) {
    if (job.kind == CostRow::Kind::named && is_known(job.spent)) {
      jobs_[job.name] = {job.spent - job.wasted, job.wasted};
    }
  }
}

std::optional<GpuSpending> CostMeter::of(const std::string& gpu) const {
  const auto found = accounts_.find(gpu);
  if (found == accounts_.end()) {
    return std::nullopt;
  }
  return found->second.spending;
}

}  // namespace gpusleuth
