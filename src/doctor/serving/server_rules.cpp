#include "doctor/serving/server_rules.hpp"

#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "doctor/jobs/job_rules.hpp"
#include "doctor/serving/server_advice.hpp"

namespace gpusleuth::doctor {
namespace {

using Id = FindingId;
using Origin = ServerLog::Origin;

// A live server's finding lasts this many seconds longer than its state, so that it does not come and go.
constexpr double kLingering = 60;

// How one state, such as a queue, showed in one engine.
struct ServerCondition {
  ServerStretch stretch;   // the latest, with proved ones preferred
  double seconds = 0;      // of all proved stretches of that engine
  double preemptions = 0;  // of all its stretches
  double share = 0;        // of that engine's time

  [[nodiscard]] bool holds_at_end() const { return stretch.seconds_since == 0; }
  [[nodiscard]] auto weight() const {
    return std::tuple(stretch.is_proved, stretch.seconds_since <= kLingering, seconds);
  }
};

// Judges one server, which must outlive it.
class ServerJudge {
 public:
  ServerJudge(const ServerLog& server, ServerKind kind) : server_(server), kind_(kind) {}

  std::vector<Finding> judge() && {
    const bool leaks = judge_leak();
    const bool stands_still = judge_standstill();
    // A leak fills the cache, and no setting helps against that.
    if (leaks || stands_still) {
      return std::move(findings_);
    }
    // While a burst fills the cache, the queue seems to have another reason. Letting more run would make it worse.
    if (!judge_preemption_count() && !judge_cache()) {
      judge_queue();
    }
    return std::move(findings_);
  }

 private:
  // On a live server only a proved state counts, and only while it lasts. In saved readings an unproved one counts too,
  // if they end in it.
  [[nodiscard]] bool is_worth_reporting(const ServerStretch& stretch) const {
    if (is_live()) {
      return stretch.is_proved && stretch.seconds_since <= kLingering;
    }
    return stretch.is_proved || stretch.seconds_since == 0;
  }

  [[nodiscard]] bool is_live() const { return server_.origin == Origin::live; }

  // Runs `find` on each engine and returns the worst result. Absent if there is nothing to report.
  template <class Find>
  [[nodiscard]] std::optional<ServerCondition> find_state(Find find) const {
    std::optional<ServerCondition> worst;
    for (const auto& [name, readings] : server_.engines) {
      ServerCondition state;
      for (const ServerStretch& stretch : find(readings)) {
        state.preemptions += stretch.preemptions;
        if (!is_worth_reporting(stretch)) {
          continue;
        }
        if (stretch.is_proved) {
          state.seconds += stretch.seconds;
        }
        if (stretch.is_proved || !state.stretch.is_proved) {
          state.stretch = stretch;
        }
      }
      double all_seconds = 0;
      std::ranges::for_each(readings, [&](const ServerReading& reading) { all_seconds += reading.seconds; });
      state.share = state.seconds / all_seconds;
      if (state.stretch.first != nullptr && (!worst || state.weight() > worst->weight())) {
        worst = state;
      }
    }
    return worst;
  }

  Finding& report(Id id, std::string summary, std::vector<Evidence> evidence) {
    evidence.erase(std::ranges::unique(evidence).begin(), evidence.end());
    Finding& finding = findings_.emplace_back(job_finding(id, std::move(summary), std::move(evidence)));
    finding.subject = {.kind = kServerSubject, .name = std::string(title_of(kind_))};
    if (is_live()) {
      finding.subject.name = server_.name;
    }
    finding.workload = server_.workload;
    return finding;
  }

  // A state that is not proved gives a hint.
  Finding& report(Id id, const ServerCondition& state, std::string_view summary) {
    const ServerStretch& stretch = state.stretch;
    Finding& finding = report(id, std::string(summary), {stretch.worst->from, stretch.last->from});
    if (!stretch.is_proved) {
      finding.severity = Severity::info;
      const std::string_view basis = server_.origin == Origin::log ? "the log's last lines" : "one snapshot";
      finding.summary = fmt::format("a hint from {}: {}", basis, summary);
    }
    return finding;
  }

  // A short burst that ended long before the log did is no alarm.
  void report_queue(Id id, const ServerCondition& state, std::string_view why, std::string_view advice) {
    constexpr double kNoticeableShare = 0.05;
    constexpr double kNoticeableSeconds = 300;
    const ServerStretch& queue = state.stretch;
    std::string summary =
        fmt::format("{:.0f} waiting and {:.0f} running, {}", queue.worst->waiting, queue.worst->running, why);
    if (queue.readings > 1) {
      summary.insert(0, "up to ");
    }
    if (queue.is_proved) {
      summary = fmt::format("requests queued for {}: {}", rough_duration(state.seconds), summary);
    } else {
      summary = "requests are queuing: " + summary;
    }
    Finding& finding = report(id, state, summary).advise(Remedy::tune, advice);
    if (queue.seconds_since > kLingering && state.share < kNoticeableShare && state.seconds < kNoticeableSeconds) {
      finding.end("the queue has gone, and lasted for only a small part of the log");
    }
  }

  bool judge_leak() {
    if (server_.leak_message) {
      report(Id::serving_kv_leak, "its own check has found KV cache that no request holds", {*server_.leak_message});
      return true;
    }
    const auto state = find_state([&](EngineReadings readings) { return find_held_cache(readings, server_); });
    if (!state || (is_live() && !state->holds_at_end()) ||
        (!state->stretch.is_proved && server_.settings.transfers_kv)) {
      return false;
    }
    const ServerStretch& held = state->stretch;
    std::string summary = fmt::format("{:.0f}% of the KV cache stays in use with no request", 100 * held.last->kv_used);
    if (std::round(100 * held.last->kv_used) > std::round(100 * held.first->kv_used)) {
      summary += fmt::format(", up from {:.0f}%", 100 * held.first->kv_used);
    }
    Finding& finding = report(Id::serving_kv_leak, *state, summary);
    if (!held.is_proved) {
      finding.advise(Remedy::watch,
                     "Read its /metrics again after 10 minutes without requests. If the cache is still in use, restart "
                     "the server, and report the leak to its developers.");
    }
    return held.is_proved;
  }

  bool judge_standstill() {
    const auto state = find_state(find_standstills);
    if (!state) {
      return false;
    }
    const ServerStretch& still = state->stretch;
    std::string span;
    if (still.is_proved) {
      span = " for " + rough_duration(still.seconds);
    }
    report(Id::job_rank_stuck, *state,
           fmt::format("it has generated no token{}, with {:.0f} running and {:.0f} waiting", span, still.last->running,
                       still.last->waiting))
        .advise(Remedy::restart_job,
                "Send it a short request. If no answer comes, save its workers' stacks (py-spy dump --pid PID) and "
                "restart it.");
    return still.is_proved;
  }

  // A saved scrape shows no time, but it counts from the server's start.
  bool judge_preemption_count() {
    constexpr double kFewest = 10;
    constexpr double kShareOfRequests = 0.01;
    const double count = value_of(server_.preemptions).value_or(0);
    // False if the number of finished requests is unknown.
    const bool is_frequent = count >= kShareOfRequests * server_.finished_requests;
    if (!server_.preemptions || count < kFewest || !is_frequent) {
      return false;
    }
    report(Id::serving_kv_pressure,
           fmt::format("since its start it has interrupted requests {:.0f} times for lack of KV cache, and has "
                       "finished {:.0f} requests",
                       count, server_.finished_requests),
           {server_.preemptions->from})
        .advise(Remedy::tune, advise_on_full_cache(kind_, server_.settings, true));
    return true;
  }

  // Returns whether the pressure is proved.
  bool judge_cache() {
    const auto preempted = find_state(find_preemptions);
    const auto queued =
        find_state([&](EngineReadings readings) { return find_queues_for_cache(readings, server_.settings); });
    if (preempted && (preempted->stretch.is_proved || !queued)) {
      std::string how_often = counted(preempted->preemptions, "time");
      if (is_live()) {
        how_often = counted(preempted->stretch.preemptions, "time") + " within a minute";
      }
      report(
          Id::serving_kv_pressure, *preempted,
          fmt::format("the KV cache was full, so it interrupted requests {}, to compute them again later", how_often))
          .advise(Remedy::tune, advise_on_full_cache(kind_, server_.settings, true));
      return preempted->stretch.is_proved;
    }
    if (queued) {
      report_queue(Id::serving_kv_pressure, *queued,
                   fmt::format("with no room in the KV cache ({:.0f}% in use)", 100 * queued->stretch.worst->kv_used),
                   advise_on_full_cache(kind_, server_.settings, preempted.has_value()));
    }
    return queued && queued->stretch.is_proved && findings_.back().ended.empty();
  }

  void judge_queue() {
    const auto state =
        find_state([&](EngineReadings readings) { return find_other_queues(readings, server_.settings); });
    if (!state) {
      return;
    }
    const ServerReading& worst = *state->stretch.worst;
    std::string why = fmt::format("though the KV cache has room ({:.0f}% in use)", 100 * worst.kv_used);
    if (worst.running >= server_.settings.most_running) {
      why = "which is as many as its settings allow";
    } else if (!is_known(worst.kv_used)) {
      why = "and the KV cache's use is not shown";
    }
    report_queue(Id::serving_overloaded, *state, why, advise_on_queue(kind_, server_.settings, state->stretch));
  }

  const ServerLog& server_;
  ServerKind kind_;
  std::vector<Finding> findings_;
};

bool has_gauges(const ServerLog& server) {
  return std::ranges::any_of(server.engines, [](const auto& engine) {
    return std::ranges::any_of(engine.second, [](const ServerReading& reading) {
      // The sum is unknown if any of the three is.
      return is_known(reading.running + reading.waiting + reading.kv_used);
    });
  });
}

void note_checked(const ServerLog& server, std::span<const Finding> findings, LayerResult& layer_result) {
  if (has_gauges(server)) {
    layer_result.checked.emplace_back("an inference server's queue and KV cache");
  }
  if (!has_gauges(server) || server.lacks_engines) {
    layer_result.gaps.push_back(
        fmt::format("{} does not show the queue and the KV cache of every engine", server.name));
    layer_result.is_inconclusive = true;
  }
  // A hint is no alarm, but neither is the server known to be healthy.
  for (const Finding& finding : findings) {
    layer_result.is_inconclusive =
        layer_result.is_inconclusive || (finding.severity == Severity::info && finding.ended.empty());
  }
}

}  // namespace

void judge_servers(Report& report) {
  std::set<std::string> keys;
  for (HostReport& host : report.hosts) {
    for (const auto& server : host.facts.jobs.server_logs) {
      const std::optional<ServerKind> kind = server->kind;
      if (!kind || !server->problem.empty()) {
        continue;
      }
      std::vector<Finding> findings = ServerJudge(*server, *kind).judge();
      // A watched node's layers say nothing of its jobs.
      if (server->origin != Origin::live) {
        note_checked(*server, findings, host.layer_results[Layer::app]);
      }
      for (Finding& finding : findings) {
        finding.host = host.facts.host;
        if (keys.contains(finding.make_key())) {
          finding.variant = fmt::format("log{}", keys.size());
        }
        finding.key = *keys.insert(finding.make_key()).first;
        report.findings.push_back(std::move(finding));
      }
    }
  }
}

}  // namespace gpusleuth::doctor
