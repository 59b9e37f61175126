#include "cli/flags/analysis_flags.hpp"

#include "base/files.hpp"
#include "base/log.hpp"
#include "cli/profile_pages.hpp"
#include "client/url.hpp"
#include "outputs/analysis/analysis_report.hpp"

namespace gpusleuth {

ReportRenderers renderers_for(const Analysis& analysis) {
  return {[&](const TextStyle& style) { return analysis_as_text(analysis, style); },
          [&] { return analysis_as_json(analysis); }, [&] { return analysis_as_markdown(analysis); },
          [&] { return analysis_with_views(analysis); }};
}

Status ReadingSinks::check(const Options& options) {
  if (const std::string path = option_text(options, "record"); !path.empty() && access(path.c_str(), F_OK) == 0) {
    return fail("--record: {} exists, and is not overwritten", path);
  }
  return check_trackers(options);
}

Status ReadingSinks::check_trackers(const Options& options) {
  if (const std::string url = option_text(options, "mlflow"); !url.empty()) {
    if (const auto parsed = parse_url(url); !parsed) {
      return fail_at("--mlflow", parsed.error());
    }
  }
  return {};
}

ReadingSinks::ReadingSinks(const Options& options, const std::string& name, const std::string& host,
                           double tracker_step, bool live)
    : live_(live) {
  if (const std::string path = option_text(options, "record"); !path.empty()) {
    recorder_ = std::make_unique<Recorder>(Recorder::Settings{.path = path, .may_wait = !live});
  }
  std::vector<std::unique_ptr<Tracker>> trackers;
  if (const std::string folder = option_text(options, "tensorboard"); !folder.empty()) {
    trackers.push_back(make_tensorboard_tracker(folder, host));
  }
  if (const std::string url = option_text(options, "mlflow"); !url.empty()) {
    auto mlflow =
        make_mlflow_tracker({url, option_text(options, "mlflow-run"), option_text(options, "mlflow-experiment"), name});
    if (mlflow) {
      trackers.push_back(std::move(*mlflow));
    } else {
      log::warning("--mlflow: {}", mlflow.error().message);
    }
  }
  if (!trackers.empty()) {
    tracker_feed_ = std::make_unique<TrackerFeed>(std::move(trackers), tracker_step);
  }
}

void ReadingSinks::observe(const Point& point) {
  if (recorder_) {
    recorder_->observe(point);
  }
  if (tracker_feed_) {
    tracker_feed_->observe(point);
  }
}

void ReadingSinks::keep_stacks(const StackRecord& record) {
  if (recorder_) {
    recorder_->keep_stacks(record);
  }
}

void ReadingSinks::note(const std::string& key, const std::string& text) {
  if (recorder_) {
    recorder_->note(key, text);
  }
}

bool ReadingSinks::close(const Analysis& analysis) {
  const Duration timeout = live_ ? 8s : 60s;
  std::vector<Status> outcomes;
  if (recorder_) {
    outcomes.push_back(recorder_->close(timeout));
  }
  if (tracker_feed_) {
    const std::string verdict = fmt::format("{}: {}", name_of(analysis.report.verdict), verdict_line(analysis));
    std::ranges::move(
        tracker_feed_->close(verdict, analysis_as_markdown(analysis), analysis.exit_status.value_or(0) == 0, timeout),
        std::back_inserter(outcomes));
  }
  for (const Status& outcome : outcomes) {
    if (!outcome) {
      log::warning("{}", outcome.error().message);
    }
  }
  return std::ranges::all_of(outcomes, [](const Status& outcome) { return outcome.has_value(); });
}

}  // namespace gpusleuth
