// Reads a fleet from Prometheus: the readings of the whole span, and the agents' findings at its end.

#include <algorithm>

#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "fleet/fleet_diagnoser.hpp"
#include "gather/gatherer.hpp"
#include "gather/prometheus/latest_series.hpp"

namespace gpusleuth::gather {
namespace {

class PrometheusGatherer final : public Gatherer {
 public:
  PrometheusGatherer(PrometheusSettings settings, fleet::FleetState& fleet_state)
      : until_(settings.until), range_(std::move(settings)), fleet_state_(fleet_state), diagnosers_(fleet_state) {
    fleet_state_.source = "Prometheus";
    fleet_state_.inputs = {{range_.api.shown(), {"prometheus"}}};
  }

  Status refresh() override {
    if (fleet_state_.is_watched) {
      until_ = settled_time();
    }
    const Status status = has_started_ ? range_.extend(until_) : range_.start(until_);
    has_started_ = has_started_ || status.has_value();
    Result<bool> more = status.map([] { return true; });
    while (more && *more) {
      more = range_.read_step([&](const Point& point) { diagnosers_.observe(point); });
    }
    if (!more) {
      return fail(more.error());
    }
    const auto latest = read_latest_series(range_, until_);
    if (!latest) {
      return fail(latest.error());
    }
    judge(*latest);
    return range_.api.instant(range_.selector("up"), until_).and_then([&](const PrometheusReply& targets) -> Status {
      read_targets(targets);
      fleet_state_.notes = range_.notes();
      note_departures();
      if (fleet_state_.nodes.empty()) {
        return fail("{} has no readings of GPUs in that span", range_.api.shown());
      }
      return Status();
    });
  }

 private:
  // The latest time up to which the server shows all samples. A scrape is stored a little after its time.
  // VictoriaMetrics also hides its last half minute, and shows by how much in the time at which it answers a query.
  double settled_time() {
    constexpr double kStoring = 10;
    constexpr double kLongestHidden = 600;
    const double now = unix_seconds();
    const auto reply = range_.api.instant("vector(time())", now);
    if (reply && !reply->series.empty() && !reply->series.front().samples.empty()) {
      hidden_seconds_ = std::clamp(now - reply->series.front().samples.front().second, 0.0, kLongestHidden);
    }
    return now - hidden_seconds_ - kStoring;
  }

  [[nodiscard]] double longest_silence() const { return std::max(300.0, 3 * range_.step()); }

  void judge(const std::map<std::string, LatestSeries>& latest) {
    for (const auto& [host, series] : latest) {
      Diagnoser& diagnoser = diagnosers_.diagnoser_of(host);
      diagnoser.set_agent_report(host, series.agent.report());
      if (!series.agent.has_released_gpus()) {
        diagnoser.set_listed_gpus(host, until_, series.gpus);
      }
    }
    if (fleet_state_.is_watched) {
      diagnosers_.close_period();
    } else {
      diagnosers_.finish();
    }
    present_.clear();
    for (const auto& [host, series] : latest) {
      fleet::NodeState& node = fleet_state_.nodes[host];
      node.origin = series.agent.origin();
      if (series.instance.empty()) {
        node.url = "";
      } else {
        node.url = fmt::format("http://{}/", series.instance);
      }
      const bool is_stale =
          fleet_state_.is_watched && !series.gpus.empty() && node.time < until_ - (2 * longest_silence());
      node.problem.clear();
      if (is_stale) {
        node.problem = "Prometheus has no reading of it after " + rfc3339(node.time);
      }
      present_.insert(host);
    }
  }

  // One scrape job often covers nodes without GPUs too, where our agent or an exporter runs for nothing.
  void read_targets(const PrometheusReply& reply) {
    const std::set<std::string> answering = present_;
    for (const PrometheusReply::Series& target : reply.series) {
      const std::string host = range_.targets.of_target(target.labels);
      if (!range_.targets.is_gpu_target(target.labels) || target.samples.empty() || answering.contains(host)) {
        continue;
      }
      const bool is_up = target.samples.front().second > 0;
      const auto known = fleet_state_.nodes.find(host);
      const bool had_gpus = known != fleet_state_.nodes.end() && !known->second.gpus.empty();
      if (is_up && !had_gpus) {
        continue;
      }
      fleet::NodeState& node = fleet_state_.nodes[host];
      node.name = host;
      const std::string instance = target.labels.first_of("instance");
      if (is_up) {
        node.problem = fmt::format("the scrape of {} no longer lists any GPU", instance);
      } else {
        node.problem = "Prometheus cannot scrape " + instance;
      }
      if (is_known(node.time)) {
        node.problem += "; its last reading is from " + rfc3339(node.time);
      }
      present_.insert(host);
    }
  }

  // A node that is no target any more was taken away, as an autoscaler does.
  void note_departures() {
    std::vector<std::string> gone;
    for (auto& [name, node] : fleet_state_.nodes) {
      const bool has_recent_reading = node.time >= until_ - longest_silence();
      node.has_left = !present_.contains(name) && !has_recent_reading;
      if (node.has_left) {
        gone.push_back(name);
      }
    }
    if (!fleet_state_.is_watched && !gone.empty()) {
      fleet_state_.notes.push_back(
          fmt::format("the readings of {} end early, because Prometheus no longer scrapes them ({} is one); the "
                      "findings on such a node describe the time before that",
                      counted(static_cast<double>(gone.size()), "node"), gone.front()));
      return;
    }
    for (const std::string& name : gone) {
      fleet_state_.forget(name);
      diagnosers_.forget(name);
    }
  }

  double until_;
  PrometheusRange range_;
  fleet::FleetState& fleet_state_;
  fleet::FleetDiagnoser diagnosers_;
  double hidden_seconds_ = 0;
  bool has_started_ = false;
  std::set<std::string> present_;  // the hosts that are still targets at the end of the span
};

}  // namespace

std::unique_ptr<Gatherer> from_prometheus(PrometheusSettings settings, fleet::FleetState& fleet_state) {
  return std::make_unique<PrometheusGatherer>(std::move(settings), fleet_state);
}

}  // namespace gpusleuth::gather
