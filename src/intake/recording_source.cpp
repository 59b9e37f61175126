// A recording or a history as a source of points, and of what its agent found.

#include "base/text.hpp"
#include "diagnosis/episode_log.hpp"
#include "intake/job_profiles.hpp"
#include "intake/series_source.hpp"
#include "store/recording/episode_table.hpp"
#include "store/recording/recording.hpp"

namespace gpusleuth {
namespace {

class RecordingSource final : public SeriesSource {
 public:
  RecordingSource(std::string name, TemporaryFile copy, std::optional<double> since, std::optional<double> until)
      : name_(std::move(name)), copy_(std::move(copy)), since_(since), until_(until) {}

  Status rewind() override {
    const std::string& path = copy_.path().empty() ? name_ : copy_.path();
    return RecordingReader::open(path, since_, until_).map([&](RecordingReader reader) {
      reader_ = std::make_unique<RecordingReader>(std::move(reader));
    });
  }

  // Skips damaged chunks with a note, since what lies around them is still worth judging.
  Result<Step> next(Point& point) override {
    constexpr int kMostInARow = 1000;
    Result<bool> more = reader_->next(point);
    for (int tries = 0; !more && tries < kMostInARow; ++tries) {
      problem_ = {"a part could not be read: " + more.error().message};
      more = reader_->next(point);
    }
    if (!more.value_or(false)) {
      read_stacks();
      return end_job(point);
    }
    if (point.entity->kind == EntityKind::job) {
      if (point.values.has(Signal::exit_status)) {
        unended_job_ = nullptr;
      } else {
        unended_job_ = point.entity;
      }
    }
    last_time_ = point.time;
    last_entity_ = point.entity;
    return Step::point;
  }

  [[nodiscard]] Input input() const override {
    return {.path = name_, .formats = {"gpusleuth-recording"}, .notes = problem_, .is_incomplete = !problem_.empty()};
  }
  [[nodiscard]] AgentReports agent_reports() const override {
    const auto since = reader_->notes().find(std::string(kEpisodesSinceNote));
    if (since == reader_->notes().end()) {
      return {};
    }
    std::vector<EpisodeRecord> marks = reader_->episodes();
    for (EpisodeRecord& mark : marks) {
      if (until_ && *until_ < mark.episode.end) {
        mark.episode = {mark.episode.start, *until_, true};
      }
    }
    // A node whose driver does not load may have faults, and no points.
    if (!last_entity_ && marks.empty()) {
      return {};
    }
    std::string host;
    if (last_entity_) {
      host = last_entity_->host;
    } else {
      host = marks.back().finding.host;
    }
    return {{host, {findings_of(marks), parse_number<double>(since->second).value_or(0)}}};
  }

  [[nodiscard]] std::map<std::string, std::string> recorded_notes() const override { return reader_->notes(); }
  [[nodiscard]] SharedList<Profile> recorded_profiles(const std::string& job) const override {
    if (profiles_) {
      return profiles_->profiles(job);
    }
    return SharedList<Profile>();
  }
  [[nodiscard]] double progress() const override { return reader_->progress(); }

 private:
  void read_stacks() {
    if (profiles_ || !reader_->notes().contains("command")) {
      return;
    }
    JobProfiles& profiles = profiles_.emplace(since_, until_);
    const Status read = reader_->read_stacks([&](const StackRecord& record) { profiles.add(record); });
    if (!read) {
      problem_.push_back("the later stacks could not be read: " + read.error().message);
    } else if (!profiles.problem().empty()) {
      problem_.push_back("the later stacks could not be read: " + profiles.problem());
    }
  }

  // Format 1 keeps a job's exit status only in a note, so this makes a last point of it.
  Step end_job(Point& point) {
    const auto note = reader_->notes().find("exit_status");
    if (!unended_job_ || until_ || note == reader_->notes().end()) {
      return Step::end;
    }
    point = {last_time_, std::exchange(unended_job_, nullptr)};
    point.values.set(Signal::exit_status, parse_number<int>(note->second));
    return Step::point;
  }

  EntityPointer unended_job_;
  double last_time_ = 0;
  EntityPointer last_entity_;
  std::string name_;
  TemporaryFile copy_;
  std::optional<double> since_;
  std::optional<double> until_;
  std::unique_ptr<RecordingReader> reader_;
  std::optional<JobProfiles> profiles_;
  std::vector<std::string> problem_;
};

}  // namespace

std::unique_ptr<SeriesSource> open_recording_source(std::string name, TemporaryFile copy, std::optional<double> since,
                                                    std::optional<double> until) {
  return std::make_unique<RecordingSource>(std::move(name), std::move(copy), since, until);
}

}  // namespace gpusleuth
