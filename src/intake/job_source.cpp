#include "intake/job_source.hpp"

#include <set>

#include "base/text.hpp"
#include "model/jobs/job_name.hpp"
#include "store/recording/chunk.hpp"
#include "store/recording/recording.hpp"

namespace gpusleuth {
namespace {

// The agent finds the fault that killed a job some seconds after the job's last reading.
constexpr double kLateFindingSeconds = 15;

// When and where a job ran.
struct JobExtent {
  double first = kUnknown;
  double last = kUnknown;
  std::set<unsigned> gpus;
};

Result<JobExtent> find_job(const std::string& path, const std::string& job, std::optional<double> since,
                           std::optional<double> until) {
  auto reader = RecordingReader::open(path, since, until);
  if (!reader) {
    return fail(reader.error());
  }
  JobExtent extent;
  const auto add_chunk = [&](const Chunk& chunk) {
    const Entity& entity = *chunk.entity;
    if (entity.kind != EntityKind::gpu || !is_workload_named(entity.workload, job)) {
      return;
    }
    extent.first = std::fmin(extent.first, static_cast<double>(chunk.times.front()) / 1000);
    extent.last = std::fmax(extent.last, static_cast<double>(chunk.times.back()) / 1000);
    // A MIG instance is "GPU.INSTANCE".
    if (const std::optional<unsigned> index = parse_number<unsigned>(cut(entity.name, ".").first)) {
      extent.gpus.insert(*index);
    }
  };
  // Damage within the job's span is met again, and reported, when its points are read.
  if (const Status scanned = reader->scan([](Signal /*signal*/) { return false; }, add_chunk);
      !scanned && !is_known(extent.first)) {
    return fail(scanned.error());
  }
  return extent;
}

class JobSource final : public SeriesSource {
 public:
  JobSource(std::unique_ptr<SeriesSource> history, std::string job, JobExtent extent)
      : history_(std::move(history)), job_(std::move(job)), extent_(std::move(extent)) {}

  Status rewind() override {
    last_seen_ = kUnknown;
    return history_->rewind();
  }

  Result<Step> next(Point& point) override {
    Result<Step> step = history_->next(point);
    while (step == Step::point && !belongs_to_job(point)) {
      step = history_->next(point);
    }
    return step;
  }

  [[nodiscard]] AgentReports agent_reports() const override {
    AgentReports reports = history_->agent_reports();
    for (auto& [host, report] : reports) {
      std::erase_if(report.findings, [&](const Finding& finding) { return !concerns_job(finding); });
    }
    return reports;
  }

  [[nodiscard]] Input input() const override { return history_->input(); }
  [[nodiscard]] std::map<std::string, std::string> recorded_notes() const override {
    return history_->recorded_notes();
  }
  [[nodiscard]] double progress() const override { return history_->progress(); }

 private:
  // Whether the point is the job's, or its host's while the job runs. Call it for every point in order, since a
  // requeued job runs more than once.
  bool belongs_to_job(const Point& point) {
    constexpr double kLongestSilence = 60;
    if (point.entity->kind == EntityKind::host || point.entity->kind == EntityKind::disk) {
      return point.time - last_seen_ <= kLongestSilence && point.time <= extent_.last;
    }
    if (!is_workload_named(point.entity->workload, job_)) {
      return false;
    }
    last_seen_ = point.time;
    return true;
  }

  [[nodiscard]] bool concerns_job(const Finding& finding) const {
    if (is_workload_named(finding.workload, job_)) {
      return true;
    }
    const bool is_of_other_gpu = finding.subject.gpu && !extent_.gpus.contains(*finding.subject.gpu);
    // A broken GPU is broken for every job, whichever met the fault first.
    const bool is_of_other_job =
        !finding.workload.empty() && (finding.is_about_job() || finding.is_cause() || finding.layer == Layer::app ||
                                      (finding.past && finding.severity != Severity::critical));
    return !is_of_other_gpu && !is_of_other_job;
  }

  std::unique_ptr<SeriesSource> history_;
  std::string job_;
  JobExtent extent_;
  double last_seen_ = kUnknown;
};

}  // namespace

Result<std::shared_ptr<SeriesSource>> open_job_source(const std::string& path, const std::string& job,
                                                      std::optional<double> since, std::optional<double> until) {
  return find_job(path, job, since, until).map([&](JobExtent extent) -> std::shared_ptr<SeriesSource> {
    if (!is_known(extent.first)) {
      return nullptr;
    }
    const double from = std::max(extent.first, since.value_or(extent.first));
    const double to = std::min(extent.last + kLateFindingSeconds, until.value_or(INFINITY));
    return std::make_shared<JobSource>(open_recording_source(path, {}, from, to), job, std::move(extent));
  });
}

}  // namespace gpusleuth
