#pragma once

#include <memory>

#include "base/error.hpp"
#include "formats/series/log_parser.hpp"
#include "intake/temporary_file.hpp"
#include "model/findings/agent_report.hpp"
#include "model/reports/report.hpp"

namespace gpusleuth {

// One input's points, in order of time: a log, a recording or a query to Prometheus. SeriesInputs merges several. It is
// not thread-safe.
class SeriesSource {
 public:
  enum class Step : uint8_t {
    point,     // next() has filled in a point
    end,       // there are no more
    disorder,  // the file is not in order after all; it will be, after rewind()
  };

  virtual ~SeriesSource() = default;

  // Call it before the first next(), and whenever the points are to be read again.
  virtual Status rewind() = 0;

  // It fails if the input is beyond a limit. Damage is not a failure, and shows in the notes of input().
  virtual Result<Step> next(Point& point) = 0;

  // What the report says of this input. The path is known at once, and the rest once the last point has been read.
  [[nodiscard]] virtual Input input() const = 0;

  // The findings of the agents that made the readings, once the last point has been read.
  [[nodiscard]] virtual AgentReports agent_reports() const { return {}; }

  // Valid after rewind().
  [[nodiscard]] virtual series::TimeBase time_base() const { return series::TimeBase::absolute; }

  // What Recorder::note() stored. Valid after rewind().
  [[nodiscard]] virtual std::map<std::string, std::string> recorded_notes() const { return {}; }

  // The stacks and timelines that `run` has recorded, once the last point has been read. `job` is for Profile::job.
  [[nodiscard]] virtual SharedList<Profile> recorded_profiles(const std::string& /*job*/) const { return {}; }

  // The share of the input that has been read, from 0 to 1.
  [[nodiscard]] virtual double progress() const = 0;
};

// `name` is what reports call it. It is read from `copy`, if that has a path, and else from the file of that name.
std::unique_ptr<SeriesSource> open_recording_source(std::string name, TemporaryFile copy, std::optional<double> since,
                                                    std::optional<double> until);

// For a regular file, which may be gzipped.
std::unique_ptr<SeriesSource> open_log_source(std::string name, std::shared_ptr<const Fd> file);

}  // namespace gpusleuth
