#include "fleet/survey.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fleet/outliers/outliers.hpp"
#include "fleet/stream.hpp"

namespace gpusleuth::fleet {

// It will be judged at the period's end.
Survey::Host& Survey::host_named(const std::string& name) {
  auto found = hosts_.find(name);
  if (found == hosts_.end()) {
    const std::optional<double> horizon = seen_.is_watched ? std::optional(kWatchHorizon) : std::nullopt;
    found = hosts_.emplace(name, Host{Diagnoser({.source = seen_.source, .horizon = horizon})}).first;
  }
  found->second.has_news = true;
  return found->second;
}

void Survey::observe(const Point& point) {
  constexpr double kPeriod = kPeriodMs / 1000.0;
  if (point.time >= period_end_) {
    close_period();
  }
  if (!is_known(period_end_)) {
    period_end_ = (std::floor(point.time / kPeriod) + 1) * kPeriod;
  }
  time_ = std::fmax(time_, point.time);
  seen_.start = std::fmin(seen_.start, point.time);
  Host& host = host_named(point.entity->host);
  host.diagnoser.observe(point);
  host.ended.time = point.time;
}

std::set<std::string> Survey::hosts() const {
  std::set<std::string> names;
  for (const auto& [name, host] : hosts_) {
    names.insert(name);
  }
  return names;
}

void Survey::keep(const std::string& name, Host& host, Analysis analysis) {
  NodeState state = state_of(name, std::move(analysis));
  host.ended.host = state.host;
  add_findings(host.ended.findings, std::move(state.findings));
  for (EntitySummary& gpu : state.gpus) {
    seen_.add_job_loss(gpu);
  }
  seen_.costs.add_periods(state.gpus);
  for (EntitySummary& gpu : state.gpus) {
    std::vector<EntitySummary>& kept = host.ended.gpus;
    const auto known =
        std::ranges::find(kept, gpu.entity.name, [](const EntitySummary& one) { return one.entity.name; });
    if (known == kept.end()) {
      kept.push_back(std::move(gpu));
      continue;
    }
    // The same job's figures are the best to compare, so only too short a one is passed over.
    if (constexpr double kTelling = 300; gpu.busy_seconds < std::min(kTelling, known->busy_seconds)) {
      gpu.entity.traits[kLoadIsOfEarlierJob] = "true";
      gpu.busy_seconds = known->busy_seconds;
      gpu.busy_means = known->busy_means;
    }
    *known = std::move(gpu);
  }
}

void Survey::close(const std::string& name, Host& host) {
  host.diagnoser.finish();
  const std::vector<Pace> paces = host.diagnoser.take_paces();
  for (auto& [team, share] : shares_of(paces)) {
    Round& round = rounds_[team];
    round.due[name] = host.ended.time + share.seconds;
    round.shares[name] = std::move(share);
  }
  if (seen_.is_watched) {
    NodeState state = state_of(name, host.diagnoser.conclude());
    state.time = host.ended.time;
    state.utilization = mean_utilization(paces);
    seen_.renew(std::move(state));
    return;
  }
  if (!paces.empty()) {
    host.ended.utilization = mean_utilization(paces);
    // The sample stands for the time before it, and a step of the map for the time after its start.
    seen_.heat.add(name, time_ - paces.front().seconds + 1, time_ + 1, host.ended.utilization);
  }
  if (auto ended = host.diagnoser.conclude_ended_jobs()) {
    keep(name, host, std::move(*ended));
  }
}

void Survey::compare(const std::string& team, Round& round) {
  std::erase_if(round.due, [&](const auto& entry) { return entry.second <= time_; });
  const auto has_come = [&](const auto& entry) { return round.shares.contains(entry.first); };
  if (round.shares.empty() || !std::ranges::all_of(round.due, has_come)) {
    return;
  }
  std::vector<Share> shares;
  for (auto& [host, share] : std::exchange(round.shares, {})) {
    shares.push_back(std::move(share));
  }
  JobTrack& job = jobs_.try_emplace(team, seen_.is_watched ? std::optional(kWatchHorizon) : std::nullopt).first->second;
  job.observe(shares, time_);
  seen_.observe(job.conclude(team, seen_.source));
}

void Survey::close_period() {
  period_end_ = kUnknown;
  for (auto& [name, host] : hosts_) {
    if (std::exchange(host.has_news, false)) {
      close(name, host);
    }
  }
  for (auto& [team, round] : rounds_) {
    compare(team, round);
  }
  std::erase_if(rounds_, [](const auto& entry) { return entry.second.due.empty(); });
  std::erase_if(jobs_, [&](const auto& entry) {
    const auto& [team, job] = entry;
    const bool has_ended = job.ends_at() < time_;
    if (has_ended) {
      seen_.observe({true, {.name = team}});
    }
    // A job that is requeued comes again under its name.
    if (Record last = has_ended && !seen_.is_watched ? job.conclude(team, seen_.source) : Record(); last.is_of_job) {
      last.state.name = fmt::format("{}\n{}", team, ++ended_jobs_);
      seen_.observe(std::move(last));
    }
    return has_ended;
  });
  seen_.end = std::fmax(seen_.end, time_);
}

void Survey::finish() {
  close_period();
  for (auto& [name, host] : hosts_) {
    keep(name, host, std::move(host.diagnoser).conclude_finally());
    host.ended.name = name;
    seen_.nodes[name] = std::move(host.ended);
  }
  hosts_.clear();
}

}  // namespace gpusleuth::fleet
