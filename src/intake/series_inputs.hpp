#pragma once

#include <span>

#include "formats/series/entity_copies.hpp"
#include "intake/series_source.hpp"

namespace gpusleuth {

// Recordings and logs, joined by time.
class SeriesInputs {
 public:
  struct Settings {
    std::optional<double> since;
    std::optional<double> until;
    std::map<std::string, double> shifts;  // seconds to add, by a file's path or name
    std::string workload;                  // for the GPUs whose job the input does not name
    std::function<void(double)> on_progress;
  };

  explicit SeriesInputs(Settings settings) : settings_(std::move(settings)) {}

  void add(std::shared_ptr<SeriesSource> source);

  // Adds the other's sources. What names no host in them is of `host`.
  void add(const SeriesInputs& other, const std::string& host);

  // Fails if a shift names none of the sources.
  [[nodiscard]] Status check_shifts() const;

  [[nodiscard]] bool empty() const { return members_.empty(); }
  [[nodiscard]] const Settings& settings() const { return settings_; }

  // The host that the sources begin with, if they name exactly one. It reads their first points.
  Result<std::string> find_sole_host();

  // For what names no host, where no source does.
  void set_default_host(std::string host) { default_host_ = std::move(host); }

  // Gives every point, in order of time. Where a file turns out to need sorting, it calls `on_start` anew and begins
  // again; a later play() never does.
  Status play(const std::function<void()>& on_start, const PointSink& sink);

  // From on_start on.
  [[nodiscard]] bool is_dated() const;
  [[nodiscard]] bool is_timed() const;

  // After play().
  [[nodiscard]] std::vector<std::string> notes() const;
  [[nodiscard]] bool holds_several_jobs() const;  // as recordings of one host
  // Empty where it holds several.
  [[nodiscard]] std::map<std::string, std::string> recorded_notes() const;
  // The note of this key from each recording that has it, by the recording's host.
  [[nodiscard]] std::map<std::string, std::string> notes_by_host(const std::string& key) const;
  // What `run` has sampled, in the same way.
  [[nodiscard]] std::map<std::string, SharedList<Profile>> profiles_by_host() const;

 private:
  struct Member {
    std::string path;
    std::shared_ptr<SeriesSource> source;
    double shift = 0;
    std::string host;  // of what names none
    double offset = 0;
    Point head;
    bool has_head = false;
    series::EntityCopies completed;
    Point opening;  // its first point
    double first = kUnknown;
    double last = kUnknown;
    std::string own_host;  // in place of the one that it names
  };

  // These give false on disorder.
  Result<bool> start();
  Result<bool> merge(const PointSink& sink);
  static Result<bool> advance(Member& member);
  Result<bool> find_other_disorder();
  void keep_jobs_apart();
  void complete(Member& member);
  static void note_gaps(const std::vector<const Member*>& timed, std::vector<std::string>& notes);
  static void note_clash(std::vector<const Member*> timed, std::vector<std::string>& notes);

  Settings settings_;
  std::vector<Member> members_;
  std::string sole_host_;
  std::string default_host_;
};

}  // namespace gpusleuth
