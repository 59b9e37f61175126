#pragma once

// What the parsers of logs with readings over time share.

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth::series {

enum class TimeBase : uint8_t {
  absolute,  // Unix seconds; a time without a zone is taken as local
  relative,  // the steps are true, but the log names no day
  counted,   // the log has no times, so its samples are numbered from 0
  none,      // it only describes devices
};

class LogParser {
 public:
  virtual ~LogParser() = default;

  // Gets the lines after the head, before parse_line() gets any, for as long as it returns that they may settle a
  // doubt.
  virtual bool study(std::string_view /*line*/) { return false; }

  // Gets every line that is not blank, from the first: UTF-8, without colours or a line end. Returns whether it was
  // understood. Points may come in any order, and those of one entity and time are joined later.
  virtual bool parse_line(std::string_view line, std::vector<Point>& out) = 0;
  virtual void finish(std::vector<Point>& /*out*/) {}

  [[nodiscard]] virtual std::string_view format() const = 0;

  // It must be right from the first point on.
  [[nodiscard]] virtual TimeBase time_base() const = 0;

  // What a reader of the report should know, such as a restart or a column that was guessed. A few at most.
  [[nodiscard]] virtual std::vector<std::string> notes() const { return {}; }

  // Fails once the log holds more than can be followed, with words that go after the file's name.
  [[nodiscard]] virtual Status check_size() const { return {}; }
};

// Gives a file's lines that are not blank, from the first, and false at the end.
using LineSource = std::function<bool(std::string_view&)>;

// The parser for a file, also where pdsh, srun, kubectl or Markdown carried its lines. Null if none knows it.
std::unique_ptr<LogParser> choose_parser(const LineSource& next_line);

// Each looks at a file's first lines that are not blank, up to 200, and gives null unless they are in its format.
using Head = std::span<const std::string>;

std::unique_ptr<LogParser> make_table_parser(Head head);
std::unique_ptr<LogParser> make_sar_parser(Head head);
std::unique_ptr<LogParser> make_iostat_parser(Head head);
std::unique_ptr<LogParser> make_lsblk_parser(Head head);
std::unique_ptr<LogParser> make_dcgmi_dmon_parser(Head head);
std::unique_ptr<LogParser> make_smi_monitor_parser(Head head);  // dmon and pmon
std::unique_ptr<LogParser> make_smi_csv_parser(Head head);

}  // namespace gpusleuth::series
