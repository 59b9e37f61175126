#include "cli/flags/analysis_flags.hpp"

#include "base/files.hpp"
#include "base/log.hpp"
#include "cli/profile_pages.hpp"
#include "client/url.hpp"
#include "outputs/analysis/analysis_report.hpp"

namespace gpusleuth {

ReportForms forms_of(const Analysis& analysis) {
  return {[&](const TextStyle& style) { return analysis_as_text(analysis, style); },
          [&] { return analysis_as_json(analysis); }, [&] { return analysis_as_markdown(analysis); },
          [&] { return analysis_with_views(analysis); }};
}

Status Outlets::check(const Options& options) {
  if (const std::string path = option_text(options, "record"); !path.empty() && access(path.c_str(), F_OK) == 0) {
    return fail("--record: {} exists, and is not overwritten", path);
  }
  return check_trackers(options);
}

Status Outlets::check_trackers(const Options& options) {
  if (const std::string url = option_text(options, "mlflow"); !url.empty()) {
    if (const auto parsed = parse_url(url); !parsed) {
      return fail_at("--mlflow", parsed.error());
    }
  }
  return {};
}

Outlets::Outlets(const Options& options, const std::string& name, const std::string& host, double tracker_step,
                 bool live)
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
  if (trackers.empty()) {
    curves_ = nullptr;
  } else {
    curves_ = std::make_unique<Curves>(std::move(trackers), tracker_step);
  }
}

void Outlets::observe(const Point& point) {
  if (recorder_) {
    recorder_->observe(point);
  }
  if (curves_) {
    curves_->observe(point);
  }
}

void Outlets::keep_stacks(const StackRecord& record) {
  if (recorder_) {
    recorder_->keep_stacks(record);
  }
}

void Outlets::note(const std::string& key, const std::string& text) {
  if (recorder_) {
    recorder_->note(key, text);
  }
}

bool Outlets::close(const Analysis& analysis) {
  const Duration patience = live_ ? 8s : 60s;
  std::vector outcomes{recorder_ ? recorder_->close(patience) : Status()};
  if (curves_) {
    const std::string verdict = fmt::format("{}: {}", name_of(analysis.report.verdict), verdict_line(analysis));
    std::ranges::move(
        curves_->close(verdict, analysis_as_markdown(analysis), analysis.exit_status.value_or(0) == 0, patience),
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
