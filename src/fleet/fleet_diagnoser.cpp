#include "fleet/fleet_diagnoser.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fleet/outliers/outliers.hpp"
#include "fleet/streaming/flink_calls.hpp"

namespace gpusleuth::fleet {

// In a watched fleet old readings fade, so that the findings describe the present.
std::optional<double> FleetDiagnoser::horizon() const {
  if (fleet_state_.is_watched) {
    return kWatchHorizon;
  }
  return std::nullopt;
}

// Finds or adds the host, and marks it to be judged at the end of the period.
FleetDiagnoser::Host& FleetDiagnoser::host_named(const std::string& name) {
  auto found = hosts_.find(name);
  if (found == hosts_.end()) {
    found = hosts_.emplace(name, Host{Diagnoser({.source = fleet_state_.source, .horizon = horizon()})}).first;
  }
  found->second.has_new_input = true;
  return found->second;
}

void FleetDiagnoser::observe(const Point& point) {
  constexpr double kPeriod = kPeriodMs / 1000.0;
  if (point.time >= period_end_) {
    close_period();
  }
  if (!is_known(period_end_)) {
    period_end_ = (std::floor(point.time / kPeriod) + 1) * kPeriod;
  }
  time_ = std::fmax(time_, point.time);
  fleet_state_.start = std::fmin(fleet_state_.start, point.time);
  Host& host = host_named(point.entity->host);
  host.diagnoser.observe(point);
  host.ended.time = point.time;
}

std::set<std::string> FleetDiagnoser::hosts() const {
  std::set<std::string> names;
  for (const auto& [name, host] : hosts_) {
    names.insert(name);
  }
  return names;
}

// Bills an analysis of the host's ended jobs, and keeps its findings and the latest summary of each GPU.
void FleetDiagnoser::keep_results(const std::string& name, Host& host, Analysis analysis) {
  constexpr size_t kUsualGpusInNode = 8;
  NodeState state = state_of(name, std::move(analysis));
  host.ended.host = state.host;
  add_findings(host.ended.findings, std::move(state.findings));
  for (EntitySummary& gpu : state.gpus) {
    fleet_state_.add_job_loss(gpu);
  }
  fleet_state_.costs.add_periods(state.gpus);
  host.ended.gpus.reserve(std::min(state.gpus.size(), kUsualGpusInNode));
  for (EntitySummary& gpu : state.gpus) {
    std::vector<EntitySummary>& kept = host.ended.gpus;
    const auto known =
        std::ranges::find(kept, gpu.entity.name, [](const EntitySummary& one) { return one.entity.name; });
    if (known == kept.end()) {
      kept.push_back(std::move(gpu));
      continue;
    }
    // GPUs are best compared within one job, so the earlier job's means stay only if the latest job was too short.
    if (constexpr double kEnoughBusySeconds = 300;
        gpu.busy_seconds < std::min(kEnoughBusySeconds, known->busy_seconds)) {
      gpu.entity.traits[kLoadIsOfEarlierJob] = "true";
      gpu.busy_seconds = known->busy_seconds;
      gpu.busy_means = known->busy_means;
    }
    *known = std::move(gpu);
  }
}

void FleetDiagnoser::close(const std::string& name, Host& host) {
  host.diagnoser.finish();
  const std::vector<Pace> paces = host.diagnoser.collect_paces();
  for (auto& [job_step, part] : job_parts_of(paces)) {
    PendingParts& pending = pending_[job_step];
    pending.due[name] = host.ended.time + part.seconds;
    pending.parts[name] = std::move(part);
  }
  if (fleet_state_.is_watched) {
    NodeState state = state_of(name, host.diagnoser.conclude());
    state.time = host.ended.time;
    state.utilization = mean_utilization(paces);
    fleet_state_.renew(std::move(state));
    return;
  }
  if (!paces.empty()) {
    host.ended.utilization = mean_utilization(paces);
    // The sample stands for the time before it, and a step of the map for the time after its start.
    const double seconds = std::ranges::max(paces, {}, &Pace::seconds).seconds;
    fleet_state_.heat.add(name, time_ - seconds + 1, time_ + 1, host.ended.utilization);
  }
  if (auto ended = host.diagnoser.conclude_ended_jobs()) {
    keep_results(name, host, std::move(*ended));
  }
}

// Compares the nodes of a job step, as soon as each has delivered its part or is overdue.
void FleetDiagnoser::compare(const std::string& job_step, PendingParts& pending) {
  std::erase_if(pending.due, [&](const auto& entry) { return entry.second <= time_; });
  const auto has_come = [&](const auto& entry) { return pending.parts.contains(entry.first); };
  if (pending.parts.empty() || !std::ranges::all_of(pending.due, has_come)) {
    return;
  }
  std::vector<JobPart> parts;
  for (auto& [host, part] : std::exchange(pending.parts, {})) {
    parts.push_back(std::move(part));
  }
  JobTrack& job = jobs_.try_emplace(job_step, horizon()).first->second;
  job.observe(parts, time_);
  fleet_state_.observe(job.conclude(job_step, fleet_state_.source));
}

void FleetDiagnoser::close_period() {
  period_end_ = kUnknown;
  for (auto& [name, host] : hosts_) {
    if (std::exchange(host.has_new_input, false)) {
      close(name, host);
    }
  }
  for (auto& [job_step, pending] : pending_) {
    compare(job_step, pending);
  }
  std::erase_if(pending_, [](const auto& entry) { return entry.second.due.empty(); });
  std::erase_if(jobs_, [&](const auto& entry) {
    const auto& [job_step, job] = entry;
    if (job.ends_at() >= time_) {
      return false;
    }
    fleet_state_.observe({true, {.name = job_step}});
    if (!fleet_state_.is_watched) {
      // Its findings are kept under a name of their own, since a job that is requeued comes again under the old one.
      Record last = job.conclude(job_step, fleet_state_.source);
      last.state.name = fmt::format("{}\n{}", job_step, ++ended_jobs_);
      fleet_state_.observe(std::move(last));
    }
    return true;
  });
  fleet_state_.end = std::fmax(fleet_state_.end, time_);
}

void FleetDiagnoser::finish() {
  close_period();
  // Each Diagnoser is freed as soon as it has concluded, so that the results reuse its memory.
  for (auto entry = hosts_.begin(); entry != hosts_.end(); entry = hosts_.erase(entry)) {
    auto& [name, host] = *entry;
    keep_results(name, host, std::move(host.diagnoser).conclude_finally());
    host.ended.name = name;
    fleet_state_.nodes[name] = std::move(host.ended);
  }
}

}  // namespace gpusleuth::fleet
