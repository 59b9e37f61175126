// A span of Prometheus as one of analyze's inputs.

#include "gather/prometheus/latest_series.hpp"

namespace gpusleuth::gather {
namespace {

class PrometheusSource final : public SeriesSource {
 public:
  explicit PrometheusSource(PrometheusSettings settings)
      : range_(std::move(settings)), input_{range_.api.shown(), {"prometheus"}} {}

  Status rewind() override {
    waiting_.clear();
    gpus_.clear();
    return range_.start();
  }

  Result<Step> next(Point& point) override {
    while (waiting_.empty()) {
      const auto more = range_.read_step([&](const Point& read) { waiting_.push_back(read); });
      if (!more) {
        return fail(more.error());
      }
      if (!*more && gpus_.empty()) {
        return fail("{} has no readings of these GPUs in that span", input_.path);
      }
      if (!*more) {
        input_.notes = range_.notes();
        return read_agents().map([] { return Step::end; });
      }
    }
    point = std::move(waiting_.front());
    waiting_.pop_front();
    gpus_[point.entity->host].insert(point.entity->name);
    return Step::point;
  }

  [[nodiscard]] Input input() const override { return input_; }
  [[nodiscard]] double progress() const override { return range_.progress(); }
  [[nodiscard]] AgentReports agent_reports() const override { return reports_; }

 private:
  // With --job, a fault of the node's other GPUs is left out.
  Status read_agents() {
    return read_latest_series(range_, range_.until()).map([&](const std::map<std::string, LatestSeries>& latest) {
      for (const auto& [host, series] : latest) {
        auto report = series.agent.report();
        const auto shown = gpus_.find(host);
        if (report && shown != gpus_.end()) {
          std::erase_if(report->findings, [&](const Finding& finding) {
            return finding.subject.gpu && !shown->second.contains(std::to_string(*finding.subject.gpu));
          });
          reports_[host] = std::move(*report);
        }
      }
    });
  }

  PrometheusRange range_;
  Input input_;
  std::deque<Point> waiting_;
  std::map<std::string, std::set<std::string>> gpus_;  // the entities that have had a point, by host
  AgentReports reports_;
};

}  // namespace

std::unique_ptr<SeriesSource> open_prometheus(PrometheusSettings settings) {
  return std::make_unique<PrometheusSource>(std::move(settings));
}

}  // namespace gpusleuth::gather
