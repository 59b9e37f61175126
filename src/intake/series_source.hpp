#pragma once

#include <memory>

#include "base/error.hpp"
#include "formats/series/log_parser.hpp"
#include "intake/temporary_file.hpp"
#include "model/findings/agent_report.hpp"
#include "model/reports/report.hpp"

namespace gpusleuth {

// One input's points, in order of time.
class SeriesSource {
 public:
  enum class Step : uint8_t {
    point,
    end,
    disorder,  // the file is not in order after all; it will be, after rewind()
  };

  virtual ~SeriesSource() = default;

  // Before the first next(), and to read it all again.
  virtual Status rewind() = 0;
  virtual Result<Step> next(Point& point) = 0;

  // Its path is there at once. The rest is complete once the last point has been read, as are the agents' reports.
  [[nodiscard]] virtual Input input() const = 0;
  [[nodiscard]] virtual AgentReports agent_reports() const { return {}; }

  [[nodiscard]] virtual series::TimeBase time_base() const { return series::TimeBase::absolute; }
  [[nodiscard]] virtual std::map<std::string, std::string> recorded_notes() const { return {}; }

  // The stacks and timelines that `run` has recorded, once the last point has been read. `job` is for Profile::job.
  [[nodiscard]] virtual SharedList<Profile> recorded_profiles(const std::string& /*job*/) const { return {}; }

  // From 0 to 1.
  [[nodiscard]] virtual double progress() const = 0;
};

// `name` is what reports call it. It is read from `copy`, if that has a path, and else from the file of that name.
std::unique_ptr<SeriesSource> open_recording_source(std::string name, TemporaryFile copy, std::optional<double> since,
                                                    std::optional<double> until);

// For a regular file, which may be gzipped.
std::unique_ptr<SeriesSource> open_log_source(std::string name, std::shared_ptr<const Fd> file);

}  // namespace gpusleuth
