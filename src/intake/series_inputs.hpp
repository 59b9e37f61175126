#pragma once

#include <span>

#include "formats/series/entity_copies.hpp"
#include "intake/series_source.hpp"

namespace gpusleuth {

// Merges the points of several recordings and logs into one stream in order of time. A log without dates is taken to
// begin with the earliest input that has them. It is not thread-safe.
class SeriesInputs {
 public:
  struct Settings {
    std::optional<double> since;  // Unix seconds; points outside the span are skipped, if their input has dates
    std::optional<double> until;
    std::map<std::string, double> shifts;     // seconds to add, by a file's path or name
    std::string workload;                     // for the GPUs whose job the input does not name
    std::function<void(double)> on_progress;  // may be empty; gets the share of one input that is read
  };

  explicit SeriesInputs(Settings settings) : settings_(std::move(settings)) {}

  void add(std::shared_ptr<SeriesSource> source);

  // Shares the other's sources. Their points that name no host get `host`.
  void add(const SeriesInputs& other, const std::string& host);

  // Fails if a shift names none of the sources.
  [[nodiscard]] Status check_shifts() const;

  [[nodiscard]] bool empty() const { return members_.empty(); }
  [[nodiscard]] const Settings& settings() const { return settings_; }

  // Reads each source's first point. Returns the host if those name exactly one, and else "".
  Result<std::string> find_sole_host();

  // Sets the host for points that name none, for the case that no source names any.
  void set_default_host(std::string host) { default_host_ = std::move(host); }

  // Calls `on_start`, and then `sink` for every point in order of time. If a file turns out to need sorting, it calls
  // `on_start` again and starts over, so `on_start` must reset whatever `sink` has collected. A later play() never
  // starts over. It fails if a source cannot be read, or is beyond a limit.
  Status play(const std::function<void()>& on_start, const PointSink& sink);

  // These two are valid from the call of `on_start`.
  [[nodiscard]] bool is_dated() const;  // some source has real dates
  [[nodiscard]] bool is_timed() const;  // no source merely numbers its samples

  // The rest are valid after play().

  // Notes for the report on how the inputs fit together, such as two that do not overlap in time.
  [[nodiscard]] std::vector<std::string> notes() const;

  // Whether there are several recordings of `run` from one host. Each then counts as a host of its own.
  [[nodiscard]] bool holds_several_jobs() const;

  // The notes stored in the first source, if that is a recording. Empty if holds_several_jobs().
  [[nodiscard]] std::map<std::string, std::string> recorded_notes() const;

  // The stored note of this key from each recording that has it, by the recording's host.
  [[nodiscard]] std::map<std::string, std::string> notes_by_host(const std::string& key) const;

  // The stacks and timelines that `run` has recorded, by the recording's host.
  [[nodiscard]] std::map<std::string, SharedList<Profile>> profiles_by_host() const;

 private:
  // One source, and how far it has been played.
  struct Member {
    std::string path;
    std::shared_ptr<SeriesSource> source;
    double shift = 0;   // in seconds, from the user
    std::string host;   // for its points that name none
    double offset = 0;  // added to its times: the shift, and whatever aligns a log without dates
    bool has_head = false;
    bool is_dated = false;    // saves asking the source for each point
    double first = kUnknown;  // the times of the points played so far
    double last = kUnknown;
    std::string own_host;  // replaces the host that it names; see keep_jobs_apart()
    Point head;            // its next point
    series::EntityCopies completed;
    Point opening;  // its first point

    // The host under which a recording's notes and profiles are filed. It must have had a point.
    [[nodiscard]] const std::string& recorded_host() const {
      return own_host.empty() ? opening.entity->host : own_host;
    }
  };

  // These return false if a source turned out not to be in order.
  Result<bool> start();
  Result<bool> merge(const PointSink& sink);
  static Result<bool> advance(Member& member);
  Status find_other_disorder();
  void keep_jobs_apart();
  void fill_in_host_and_job(Member& member);
  static std::string describe_gap(const Member& member, const Member& other);
  static void note_gaps(const std::vector<const Member*>& timed, std::vector<std::string>& notes);
  static void note_clash(std::vector<const Member*> timed, std::vector<std::string>& notes);

  Settings settings_;
  std::vector<Member> members_;
  std::string sole_host_;
  std::string default_host_;
};

}  // namespace gpusleuth
