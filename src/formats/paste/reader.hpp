#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "formats/paste/own_report.hpp"
#include "formats/paste/parser.hpp"
#include "formats/paste/shell_lines.hpp"
#include "formats/text/line_splitter.hpp"

namespace gpusleuth::joblog {
class JobLogParser;
}

namespace gpusleuth::paste {

class Stream;

// Turns one file or paste into facts, piece by piece, in memory that does not grow with a log's length.
class Reader {
 public:
  // `now` gives a year to the lines of a log that have none.
  Reader(std::string path, double now, std::optional<double> since = std::nullopt);
  ~Reader();

  // Fails once the text names more hosts or devices than it sensibly can.
  Status feed(std::string_view bytes);

  // After a file that is not, no more need be fed.
  [[nodiscard]] bool is_text() const { return lines_.is_text(); }

  ParsedFile finish();

 private:
  using Streams = std::map<std::string, std::unique_ptr<Stream>, std::less<>>;

  [[nodiscard]] Status check_size() const;
  Status take_lines();
  [[nodiscard]] bool may_skip() const;
  void skip_ordinary_job_output();
  void take_drawings(std::string_view raw);
  void take_line(std::string_view raw);
  void finish_job_log();
  bool take_boundary(const Carried& carried, std::string_view text);
  void take_output(const Carried& carried, std::string_view text);
  bool take_local(std::string_view task, const Line& line);
  Stream& stream_of_host(std::string_view host);
  Stream& stream_of_task(std::string_view task);
  void restart(std::string_view prefix_host, std::string command);
  void restart_task(std::string_view task, std::string command);
  void end_tasks();

  ParsedFile file_;
  LineSplitter lines_;
  std::unique_ptr<joblog::JobLogParser> job_log_;
  size_t unknown_bytes_ = 0;  // in lines that no parser of a command's output knew
  size_t lines_wanted_ = 0;   // that may still belong to the output of a command
  std::string buffer_;
  std::string dated_line_;
  std::string prompt_host_;
  std::string remote_host_;  // for one command, or one banner
  std::string command_;
  HostBanner banner_;
  OwnReport own_report_;
  Streams hosts_;  // by the host in a line's prefix
  Streams tasks_;
  Stream* lead_ = nullptr;   // gets the job's log
  Stream* above_ = nullptr;  // got the last line that names no host
  bool above_is_of_task_ = false;
  Stream* skimming_ = nullptr;
};

// For a text that is in memory whole.
Result<ParsedFile> read_text(std::string path, std::string_view text, double now);

}  // namespace gpusleuth::paste
