#include "analysis/live/finding_owners.hpp"

#include <algorithm>
#include <cmath>

#include "model/billing/tenant_usage.hpp"
#include "model/jobs/server_log.hpp"

namespace gpusleuth {
namespace {

// A job is named a moment after it starts, and its end is seen before the rules next run.
constexpr double kEarly = 3;
constexpr double kLate = 15;

}  // namespace

void FindingOwners::observe(const Frame& frame) {
  now_ = frame.time;
  std::erase_if(processes_, [&](const auto& entry) { return std::abs(now_ - entry.second.until) > kLate; });
  for (const Gpu& gpu : frame.gpus) {
    for (const Tenant& tenant : gpu.tenants) {
      std::ranges::for_each(tenant.pids, [&](uint32_t pid) { processes_[pid] = {tenant.workload, now_, now_}; });
    }
    // Of several MIG instances, a finding does not say which it concerns.
    const auto instance = gpu.tenants.size() == 1 ? gpu.tenants.front().instance : std::nullopt;
    if (const std::string workload = workload_of(gpu, instance); gpu.index && !workload.empty()) {
      Holder& holder = holders_[*gpu.index];
      holder = {workload, holder.workload == workload ? std::min(holder.since, now_) : now_, now_};
    }
  }
}

std::string FindingOwners::owner_of_event(const Finding& finding, const Holder& holder) const {
  const double time = finding.last ? finding.last->time.value_or(now_) : now_;
  const auto process = finding.pid ? processes_.find(*finding.pid) : processes_.end();
  if (process != processes_.end() && now_ - time <= kLate) {
    return process->second.workload;
  }
  // A process that we never saw, after the job's end, is the next job's.
  if (time >= holder.since - kEarly && time <= holder.until + (finding.pid ? 0 : kLate)) {
    return holder.workload;
  }
  return "";
}

void FindingOwners::name(std::span<Finding> findings) {
  std::map<std::string, Event> events;
  for (Finding& finding : findings) {
    if (finding.subject.kind == kServerSubject) {
      continue;
    }
    const auto found = finding.subject.gpu ? holders_.find(*finding.subject.gpu) : holders_.end();
    const Holder holder = found != holders_.end() ? found->second : Holder();
    if (finding.subject.kind == "workload") {
      finding.workload = finding.subject.name;
    } else if (!finding.past) {
      finding.workload = holder.until == now_ ? holder.workload : "";
    } else {
      const Event& before = events_[finding.key];
      if (before.count == finding.count) {
        finding.workload = before.workload;
      } else {
        finding.workload = owner_of_event(finding, holder);
      }
      events[finding.key] = {finding.count, finding.workload};
    }
  }
  events_ = std::move(events);
}

}  // namespace gpusleuth
