#include "analysis/live/finding_owners.hpp"

#include <algorithm>
#include <cmath>

#include "model/billing/tenant_usage.hpp"
#include "model/jobs/server_log.hpp"

namespace gpusleuth {
namespace {

// By how many seconds an event may lie before and after the time in which a job was seen. A job is named a moment after
// it starts, and its end is seen before the rules next run.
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
    std::optional<unsigned> instance;
    if (gpu.tenants.size() == 1) {
      instance = gpu.tenants.front().instance;
    }
    if (const std::string workload = workload_of(gpu, instance); gpu.index && !workload.empty()) {
      Owner& owner = gpu_owners_[*gpu.index];
      if (owner.workload != workload) {
        owner = {workload, now_};
      }
      owner.since = std::min(owner.since, now_);
      owner.until = now_;
    }
  }
}

FindingOwners::Owner FindingOwners::latest_owner(const Subject& subject) const {
  if (!subject.gpu || !gpu_owners_.contains(*subject.gpu)) {
    return {};
  }
  return gpu_owners_.at(*subject.gpu);
}

std::string FindingOwners::owner_of_event(const Finding& finding, const Owner& owner) const {
  double time = now_;
  if (finding.last) {
    time = finding.last->time.value_or(now_);
  }
  double until = owner.until + kLate;
  if (finding.pid) {
    if (const auto process = processes_.find(*finding.pid); process != processes_.end() && now_ - time <= kLate) {
      return process->second.workload;
    }
    // A process that we never saw, after the job's end, is the next job's.
    until = owner.until;
  }
  if (time >= owner.since - kEarly && time <= until) {
    return owner.workload;
  }
  return "";
}

void FindingOwners::name(std::span<Finding> findings) {
  std::map<std::string, Event> events;
  for (Finding& finding : findings) {
    if (finding.subject.kind == kServerSubject) {
      continue;
    }
    const Owner owner = latest_owner(finding.subject);
    if (finding.subject.kind == "workload") {
      finding.workload = finding.subject.name;
    } else if (!finding.past) {
      finding.workload.clear();
      if (owner.until == now_) {
        finding.workload = owner.workload;
      }
    } else {
      const Event& before = events_[finding.key];
      if (before.count == finding.count) {
        finding.workload = before.workload;
      } else {
        finding.workload = owner_of_event(finding, owner);
      }
      events[finding.key] = {finding.count, finding.workload};
    }
  }
  events_ = std::move(events);
}

}  // namespace gpusleuth
