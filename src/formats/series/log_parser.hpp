#pragma once

// The interface of the parsers that turn logs and tables of readings into Points, and how a file gets its parser.

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth::series {

// What the times of a log's points mean.
enum class TimeBase : uint8_t {
  absolute,  // Unix seconds; a time without a zone is taken as local
  relative,  // seconds whose differences are right, but the log names no day
  counted,   // the log has no times, so its samples are numbered from 0
  none,      // the input only describes devices, as lsblk does
};

// Parses one file, line by line. A file is read twice: choose_parser() shows its first lines to the make_*_parser
// functions and further ones to study(), and then parse_line() gets all lines from the start. It is not thread-safe.
class LogParser {
 public:
  virtual ~LogParser() = default;

  // Lets the parser look ahead to settle an open question, such as the unit of a column. It gets the lines after the
  // head for as long as it returns true.
  virtual bool study(std::string_view /*line*/) { return false; }

  // Gets every line that is not blank: UTF-8, without colours or a line end, and valid only during the call. Appends
  // any points to `out`, and returns whether it understood the line. Points may come in any order, and the caller joins
  // those that have the same entity and time.
  virtual bool parse_line(std::string_view line, std::vector<Point>& out) = 0;

  // Called once after the last line, to append the points that are still held back.
  virtual void finish(std::vector<Point>& /*out*/) {}

  // The format's name in reports, such as "sar". The view is valid for ever.
  [[nodiscard]] virtual std::string_view format() const = 0;

  // It must be right from the first point on.
  [[nodiscard]] virtual TimeBase time_base() const = 0;

  // What a reader of the report should know, such as a restart or a column that was guessed. A few at most.
  [[nodiscard]] virtual std::vector<std::string> notes() const { return {}; }

  // Fails once the log names more devices than a limit allows. The message is worded to follow the file's name.
  [[nodiscard]] virtual Status check_size() const { return {}; }
};

// Sets its argument to the file's next line that is not blank, valid until the next call. Returns false at the end.
using LineSource = std::function<bool(std::string_view&)>;

// Returns the parser for a file, or null if no format fits. It also finds a log whose lines have a prefix from pdsh,
// srun, kubectl or Markdown. It uses up lines, so the caller must start again from the first.
std::unique_ptr<LogParser> choose_parser(const LineSource& next_line);

// A file's first lines that are not blank, up to 200.
using Head = std::span<const std::string>;

// Each of these returns null unless the lines are in its format.
std::unique_ptr<LogParser> make_table_parser(Head head);
std::unique_ptr<LogParser> make_sar_parser(Head head);
std::unique_ptr<LogParser> make_iostat_parser(Head head);
std::unique_ptr<LogParser> make_lsblk_parser(Head head);
std::unique_ptr<LogParser> make_dcgmi_dmon_parser(Head head);
std::unique_ptr<LogParser> make_smi_monitor_parser(Head head);  // dmon and pmon
std::unique_ptr<LogParser> make_smi_csv_parser(Head head);

}  // namespace gpusleuth::series
