#pragma once

#include "fleet/jobs/job_share.hpp"
#include "fleet/stream/records.hpp"

namespace gpusleuth::fleet {

// The node that the others of its job wait for.
struct JobHang {
  std::string host;
  std::string why;
  size_t waiting = 0;
  double seconds = 0;
  double last = 0;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(host, why, waiting, seconds, last);
  }
};

// Holds the nodes of one job against each other, period by period.
class JobTrack {
 public:
  // With a horizon older periods fade, and only what holds now counts.
  explicit JobTrack(std::optional<double> horizon = {}) : horizon_(horizon) {}

  // All its shares of the period that ends then, in the order of their hosts.
  void observe(std::span<const Share> shares, double time);

  [[nodiscard]] Record conclude(const std::string& team, const std::string& source) const;

  // When it is taken to have ended, unless more comes.
  [[nodiscard]] double ends_at() const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(horizon_, job_, time_, spacing_, compared_seconds_, members_, suspect_, suspect_samples_, hang_,
            past_hang_);
  }

 private:
  struct Member {
    double seen = 0;
    double spacing = 0;
    size_t most_gpus = 0;
    size_t working_periods = 0;  // with fewer than those
    bool has_left = false;
    double hung_seconds = 0;  // above 0 while all its GPUs spin
    std::string absence;      // why the others would wait for it for ever

    // As the one that the others wait for.
    double slow_seconds = 0;
    double lost_seconds = 0;
    double first = kUnknown;
    double last = kUnknown;
    std::string example;
    bool does_more = false;  // in that example

    template <class Archive>
    void serialize(Archive& archive) {
      archive(seen, spacing, most_gpus, working_periods, has_left, hung_seconds, absence, slow_seconds, lost_seconds,
              first, last, example, does_more);
    }
  };

  void follow_members(std::span<const Share> shares);
  void find_straggler(std::span<const Share> shares);
  void find_hang();
  void report_stragglers(const std::string& team, const std::string& source, std::vector<Finding>& out) const;

  std::optional<double> horizon_;
  std::string job_;
  double time_ = kUnknown;
  double spacing_ = 0;
  double compared_seconds_ = 0;
  std::map<std::string, Member> members_;
  std::string suspect_;
  double suspect_samples_ = 0;
  std::optional<JobHang> hang_;
  std::optional<JobHang> past_hang_;
};

}  // namespace gpusleuth::fleet
