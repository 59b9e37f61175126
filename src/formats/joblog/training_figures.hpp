#pragma once

#include <array>
#include <map>
#include <string_view>

#include "formats/paste/parser.hpp"
#include "model/jobs/job_log.hpp"

namespace gpusleuth::joblog {

// Whether the line shows a job at work: a progress bar, a step, a loss, a rate or a request that was served.
bool shows_work(std::string_view text);

// Follows the figures that training loops print: the loss, and the time that a step waited for its data.
class TrainingFigures {
 public:
  // Call it for each line that shows work.
  void parse(const paste::Line& line);

  [[nodiscard]] const LossHistory& loss() const { return loss_; }

  // The median over all lines that give both the time of a step and the time that it waited.
  [[nodiscard]] DataWait data_wait() const;

 private:
  static constexpr size_t kPercents = 101;

  void parse_loss(const paste::Line& line);
  void parse_times(const paste::Line& line);

  LossHistory loss_;
  // By the share of a step that was spent waiting, in whole percent.
  std::array<size_t, kPercents> lines_by_percent_{};
  std::map<size_t, Evidence> example_by_percent_;
};

}  // namespace gpusleuth::joblog
