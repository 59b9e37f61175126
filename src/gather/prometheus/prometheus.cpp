// A fleet through Prometheus: its span as points, and what its agents say at the last moment.

#include <algorithm>

#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "fleet/survey.hpp"
#include "gather/gatherer.hpp"
#include "gather/prometheus/latest_series.hpp"

namespace gpusleuth::gather {
namespace {

class Prometheus final : public Gatherer {
 public:
  Prometheus(PrometheusSettings settings, fleet::Observations& seen)
      : until_(settings.until), range_(std::move(settings)), seen_(seen), survey_(seen) {
    seen_.source = "Prometheus";
    seen_.inputs = {{range_.api.shown(), {"prometheus"}}};
  }

  Status look() override {
    if (seen_.is_watched) {
      until_ = settled_time();
    }
    const Status status = has_started_ ? range_.extend(until_) : range_.start(until_);
    has_started_ = has_started_ || status.has_value();
    Result<bool> more = status.map([] { return true; });
    while (more && *more) {
      more = range_.read_step([&](const Point& point) { survey_.observe(point); });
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
      seen_.notes = range_.notes();
      note_departures();
      if (seen_.nodes.empty()) {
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
      Diagnoser& diagnoser = survey_.diagnoser_of(host);
      diagnoser.set_agent_report(host, series.agent.report());
      if (!series.agent.has_released_gpus()) {
        diagnoser.set_listed_gpus(host, until_, series.gpus);
      }
    }
    if (seen_.is_watched) {
      survey_.close_period();
    } else {
      survey_.finish();
    }
    present_.clear();
    for (const auto& [host, series] : latest) {
      fleet::NodeState& node = seen_.nodes[host];
      node.origin = series.agent.origin();
      if (series.instance.empty()) {
        node.url = "";
      } else {
        node.url = fmt::format("http://{}/", series.instance);
      }
      const bool stands_still =
          seen_.is_watched && !series.gpus.empty() && node.time < until_ - (2 * longest_silence());
      if (stands_still) {
        node.problem = "Prometheus has no reading of it after " + rfc3339(node.time);
      } else {
        node.problem = "";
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
      const auto known = seen_.nodes.find(host);
      const bool had_gpus = known != seen_.nodes.end() && !known->second.gpus.empty();
      if (is_up && !had_gpus) {
        continue;
      }
      fleet::NodeState& node = seen_.nodes[host];
      node.name = host;
      node.problem =
          fmt::format("{} {}{}", is_up ? "no GPU is any longer in the scrape of" : "Prometheus cannot scrape",
                      target.labels.first_of("instance"),
                      is_known(node.time) ? "; its last reading is of " + rfc3339(node.time) : "");
      present_.insert(host);
    }
  }

  // A node that is no target any more was taken away, as an autoscaler does.
  void note_departures() {
    std::vector<std::string> gone;
    for (auto& [name, node] : seen_.nodes) {
      node.has_left = !present_.contains(name) && !(node.time >= until_ - longest_silence());
      gone.insert(gone.end(), node.has_left ? 1 : 0, name);
    }
    if (!seen_.is_watched && !gone.empty()) {
      seen_.notes.push_back(
          fmt::format("the readings of {} end early, as of {}, which Prometheus no longer scrapes; what is said of "
                      "such a node is of the time before",
                      counted(static_cast<double>(gone.size()), "node"), gone.front()));
      return;
    }
    for (const std::string& name : gone) {
      seen_.forget(name);
      survey_.forget(name);
    }
  }

  double until_;
  PrometheusRange range_;
  fleet::Observations& seen_;
  fleet::Survey survey_;
  double hidden_seconds_ = 0;
  bool has_started_ = false;
  std::set<std::string> present_;
};

}  // namespace

std::unique_ptr<Gatherer> from_prometheus(PrometheusSettings settings, fleet::Observations& seen) {
  return std::make_unique<Prometheus>(std::move(settings), seen);
}

}  // namespace gpusleuth::gather
