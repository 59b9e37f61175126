#pragma once

#include "fleet/jobs/job_part.hpp"
#include "fleet/streaming/records.hpp"

namespace gpusleuth::fleet {

// The node that the others of its job wait for.
struct JobHang {
  std::string host;
  std::string why;     // what shows that it does no work
  size_t waiting = 0;  // how many nodes wait for it
  double seconds = 0;  // how long they have waited
  double last = 0;     // the Unix time at which that was last seen

  template <class Archive>
  void serialize(Archive& archive) {
    archive(host, why, waiting, seconds, last);
  }
};

// Compares the nodes of one job step period by period, to find a straggler or the node that a hung job waits for. Times
// are Unix seconds. Flink stores it, so serialize() must keep its order.
class JobTrack {
 public:
  // With a `horizon`, older periods fade with that time constant in seconds, so that the findings describe the present.
  // Without one they describe the whole span.
  explicit JobTrack(std::optional<double> horizon = {}) : horizon_(horizon) {}

  // Adds the period that ends at `time`. `parts` must not be empty, and is sorted by host.
  void observe(std::span<const JobPart> parts, double time);

  // Returns the findings so far, in a record named after the job step. Their evidence cites `source`.
  [[nodiscard]] Record conclude(const std::string& job_step, const std::string& source) const;

  // The time at which the job counts as ended, unless more of it is observed before then.
  [[nodiscard]] double ends_at() const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(horizon_, job_, time_, spacing_, compared_seconds_, members_, suspect_, suspect_samples_, hang_,
            past_hang_);
  }

 private:
  // One node of the job.
  struct Member {
    double last_seen = 0;        // when it last had a part in the job
    double spacing = 0;          // seconds between its last two parts
    size_t most_gpus = 0;        // that it has had in the job
    size_t working_periods = 0;  // for how many periods in a row it has worked with fewer GPUs than that
    bool has_left = false;
    double hung_seconds = 0;  // above 0 while all its GPUs spin
    std::string absence;      // why the others would wait for it for ever

    // Its record as a straggler.
    double slow_seconds = 0;  // for how long the others have waited for it
    double lost_seconds = 0;  // how much of the job's time that has cost
    double first = kUnknown;
    double last = kUnknown;
    std::string example;
    bool does_more = false;  // in that example

    template <class Archive>
    void serialize(Archive& archive) {
      archive(last_seen, spacing, most_gpus, working_periods, has_left, hung_seconds, absence, slow_seconds,
              lost_seconds, first, last, example, does_more);
    }
  };

  void follow_members(std::span<const JobPart> parts);
  void find_straggler(std::span<const JobPart> parts);
  void find_hang();
  void report_stragglers(const std::string& job_step, const std::string& source, std::vector<Finding>& out) const;

  std::optional<double> horizon_;
  std::string job_;
  double time_ = kUnknown;
  double spacing_ = 0;                     // seconds between the last two periods
  double compared_seconds_ = 0;            // the time in which two or more nodes could be compared
  std::map<std::string, Member> members_;  // by host
  std::string suspect_;                    // the host that stood out in the last period
  double suspect_samples_ = 0;
  std::optional<JobHang> hang_;
  std::optional<JobHang> past_hang_;
};

}  // namespace gpusleuth::fleet
