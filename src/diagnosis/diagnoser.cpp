#include "diagnosis/diagnoser.hpp"

#include "analysis/cost/period_summary.hpp"
#include "base/prefetch.hpp"
#include "base/text.hpp"
#include "diagnosis/state.hpp"
#include "doctor/jobs/job_rules.hpp"

namespace gpusleuth {
namespace {

diagnosis::JobRules job_rules() { return {doctor::judge_jobs, analysis::report_profiles}; }

std::vector<EntitySummary> sum_up_periods(const diagnosis::State& state, bool current) {
  std::vector<EntitySummary> periods;
  for (const auto& [name, host] : state.history.tracks) {
    for (const analysis::JobPeriod& period : analysis::classify_time(host, state.settings).periods) {
      if (period.is_current == current) {
        periods.push_back(analysis::sum_up(period));
      }
    }
  }
  return periods;
}

}  // namespace

Diagnoser::Diagnoser(Settings settings, std::vector<doctor::IgnoreRule> ignored)
    : state_(std::make_unique<diagnosis::State>(diagnosis::State{std::move(settings), std::move(ignored)})) {}
Diagnoser::Diagnoser(Diagnoser&& other) noexcept = default;
Diagnoser& Diagnoser::operator=(Diagnoser&& other) noexcept = default;
Diagnoser::~Diagnoser() = default;

void Diagnoser::observe(const Point& point) {
  diagnosis::ReadingHistory& history = state_->history;
  const Entity& entity = *point.entity;
  // A job's first and last points mark its start and its end, even without readings.
  if (point.values.has_any() || entity.kind == EntityKind::job) {
    history.first = std::fmin(history.first, point.time);
    history.last = std::fmax(history.last, point.time);
  }
  diagnosis::LatestHost& host = state_->latest_host;
  if (host.track == nullptr || host.track->first != entity.host) {
    host = {&*history.tracks.try_emplace(entity.host, state_->settings.horizon).first};
  }
  // The host's track bounds the number of GPUs.
  analysis::GpuTrack* gpu = host.track->second.observe(point);
  if (gpu == nullptr) {
    return;
  }
  if (host.health == nullptr) {
    host.health = &history.health[entity.host];
  }
  diagnosis::GpuStateTrack& health = host.health->gpus[entity.name];
  prefetch(&health, sizeof health);
  health.observe({state_->settings, history.first}, point);
  gpu->is_down = !health.down_reason().empty();
}

void Diagnoser::set_facts(Facts facts, std::shared_ptr<const doctor::RdmaNetwork> network) {
  const std::string host = facts.host;
  state_->facts[host] = std::move(facts);
  state_->network = std::move(network);
  state_->job_rules = job_rules();
}

void Diagnoser::set_job_findings(const std::string& host, std::vector<Finding> findings) {
  std::map<std::string, std::string> new_keys;
  for (Finding& finding : findings) {
    if (finding.host.empty()) {
      finding.host = host;
      std::string& key = new_keys[finding.key];
      key = finding.key = finding.make_key();
    }
  }
  for (Finding& finding : findings) {
    if (const auto cause = new_keys.find(finding.caused_by); cause != new_keys.end()) {
      finding.caused_by = cause->second;
    }
  }
  state_->job_findings.erase(host);
  if (!findings.empty()) {
    state_->job_findings[host] = std::move(findings);
  }
}

void Diagnoser::set_job_profiles(const std::string& host, SharedList<Profile> profiles) {
  state_->recorded_profiles.erase(host);
  if (!profiles.empty()) {
    state_->recorded_profiles[host] = std::move(profiles);
    state_->job_rules = job_rules();
  }
}

void Diagnoser::set_agent_report(const std::string& host, std::optional<AgentReport> report) {
  if (report) {
    state_->agent_reports[host] = std::move(*report);
  } else {
    state_->agent_reports.erase(host);
  }
}

void Diagnoser::set_limit_findings(const std::string& host, std::vector<Finding> findings) {
  for (Finding& finding : findings) {
    finding.host = host;
    if (!host.empty()) {
      finding.key.insert(0, host + "/");
    }
  }
  state_->limit_findings[host] = std::move(findings);
}

void Diagnoser::set_listed_gpus(const std::string& host, double time, const std::set<std::string>& names) {
  // After this, a GPU is taken to have been removed on purpose.
  constexpr double kMissedSeconds = 7 * 86400;
  diagnosis::HostHealth& health = state_->history.health[host];
  for (const auto& [name, gpu] : health.gpus) {
    health.last_listed.try_emplace(name, gpu.last_time());
  }
  for (const std::string& name : names) {
    health.last_listed[name] = time;
  }
  // MIG instances come and go.
  std::erase_if(health.last_listed, [&](const auto& entry) {
    return !parse_number<unsigned>(entry.first) || time - entry.second > kMissedSeconds;
  });
  health.listed_at = time;
}

void Diagnoser::set_inputs(std::vector<Input> inputs) {
  state_->inputs = std::move(inputs);
  // A recording holds each GPU's readings apart from the host's, so damage can take the one and leave the other.
  state_->settings.input_is_incomplete = std::ranges::any_of(state_->inputs, [](const Input& input) {
    return input.is_incomplete && std::ranges::count(input.formats, "gpusleuth-recording") > 0;
  });
}

void Diagnoser::note_clock_step(double seconds) { state_->clock_steps += seconds; }

void Diagnoser::finish() {
  for (auto& [name, host] : state_->history.tracks) {
    host.close_window();
  }
  // A watched host's track drops the GPUs that have been silent for long.
  for (auto& [name, health] : state_->history.health) {
    const auto host = state_->history.tracks.find(name);
    std::erase_if(health.gpus, [&](const auto& entry) {
      return host == state_->history.tracks.end() || !host->second.gpus.contains(entry.first);
    });
  }
}

Analysis Diagnoser::conclude() const {
  std::vector<Facts> facts;
  facts.reserve(state_->facts.size());
  for (const auto& [host, known] : state_->facts) {
    facts.push_back(known);
  }
  return diagnosis::conclude(*state_, std::move(facts));
}

Analysis Diagnoser::conclude_finally() && {
  finish();
  std::vector<Facts> facts;
  facts.reserve(state_->facts.size());
  for (auto& [host, known] : state_->facts) {
    facts.push_back(std::move(known));
  }
  return diagnosis::conclude(*state_, std::move(facts));
}

std::set<std::string> Diagnoser::hosts_with_readings() const {
  std::set<std::string> names;
  for (const auto& [name, track] : state_->history.tracks) {
    names.insert(names.end(), name);
  }
  return names;
}

std::optional<Analysis> Diagnoser::conclude_ended_jobs() {
  constexpr size_t kWorthIt = 8;
  diagnosis::ReadingHistory& history = state_->history;
  analysis::Hosts ended;
  for (auto& [name, host] : history.tracks) {
    if (host.finished.size() >= kWorthIt) {
      ended.emplace(name, host.extract_ended_jobs());
    }
  }
  std::erase_if(ended, [](const auto& entry) { return entry.second.finished.empty(); });
  if (ended.empty()) {
    return std::nullopt;
  }
  return analysis::conclude(ended, state_->settings, history.first, history.last);
}

std::vector<EntitySummary> Diagnoser::present_periods() const { return sum_up_periods(*state_, true); }

std::vector<EntitySummary> Diagnoser::remove_ended_periods() {
  analysis::Hosts& hosts = state_->history.tracks;
  if (std::ranges::all_of(hosts, [](const auto& entry) { return entry.second.finished.empty(); })) {
    return {};
  }
  std::vector<EntitySummary> periods = sum_up_periods(*state_, false);
  for (auto& [name, host] : hosts) {
    host.finished.clear();
  }
  return periods;
}

std::vector<Pace> Diagnoser::collect_paces() {
  std::vector<Pace> paces;
  for (auto& [name, host] : state_->history.tracks) {
    for (auto& [index, gpu] : host.gpus) {
      if (Pace pace = gpu.collect_pace(); pace.samples > 0) {
        paces.push_back(std::move(pace));
      }
    }
  }
  return paces;
}

std::string_view Diagnoser::down_reason(const Entity& gpu) const {
  const diagnosis::ReadingHistory& history = state_->history;
  const auto health = history.health.find(gpu.host);
  if (health == history.health.end() || !health->second.gpus.contains(gpu.name)) {
    return "";
  }
  if (const std::string_view reason = health->second.gpus.at(gpu.name).down_reason(); !reason.empty()) {
    return reason;
  }
  const auto& tracks = history.tracks.at(gpu.host).gpus;
  if (tracks.contains(gpu.name) && tracks.at(gpu.name).frozen.episodes.active) {
    return "frozen";
  }
  return "";
}

void Diagnoser::forget_readings() {
  diagnosis::ReadingHistory& history = state_->history;
  state_->latest_host = {};
  history = {.health = std::move(history.health)};
  for (auto& [host, health] : history.health) {
    health.gpus.clear();
  }
}

std::string Diagnoser::save() const { return diagnosis::save(state_->history); }

Status Diagnoser::load(std::string_view saved) {
  return diagnosis::load(saved).map([&](diagnosis::ReadingHistory history) {
    state_->latest_host = {};
    state_->history = std::move(history);
  });
}

Report diagnose_facts(std::vector<Facts> hosts, std::vector<doctor::IgnoreRule> ignored) {
  return diagnosis::conclude({.ignored = std::move(ignored), .job_rules = job_rules()}, std::move(hosts)).report;
}

}  // namespace gpusleuth
