#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "formats/paste/line_routes.hpp"
#include "formats/paste/own_report.hpp"
#include "formats/paste/parser.hpp"
#include "formats/paste/shell_lines.hpp"
#include "formats/text/line_splitter.hpp"

namespace gpusleuth::joblog {
class JobLogParser;
}

namespace gpusleuth::paste {

class SectionReader;

// Turns one file or paste into facts. It is fed piece by piece, and its memory does not grow with a log's length.
// Only one thread may use it at a time.
//
// Each line loses its colours, its secrets, and the prefix with which a tool such as srun or pdsh has relayed it. Then
// it goes to two places: to the job log's parser, since a job may print anything, and to the SectionReader of its host
// or task, which offers it to the parser of each tool. A prompt or a host's banner starts a new section.
//
// That is too slow for a log of many megabytes, so there are three shortcuts:
// - The kernel log's parser reads its lines as they stand in the file (Parser::parse_raw_line).
// - A line that differs from an earlier one only in its digits goes just to the parsers that need it (LineRoute).
// - In a long job log, lines that have no significant phrase and follow no error are skipped.
class Reader {
 public:
  // `path` is the name that evidence gives the file. `now` and `since` are as in ParsedFile.
  Reader(std::string path, double now, std::optional<double> since = std::nullopt);
  ~Reader();

  // A piece may end anywhere, and need not outlive the call. It fails once the text names more hosts or devices than
  // docs/limits.md allows, and the reader must not be used after that.
  Status feed(std::string_view bytes);

  // Turns false once the start of the file has shown that it is binary. There is then no need to feed the rest.
  [[nodiscard]] bool is_text() const { return lines_.is_text(); }

  // Call it once, after the last piece.
  ParsedFile finish();

 private:
  using Sections = std::map<std::string, std::unique_ptr<SectionReader>, std::less<>>;

  [[nodiscard]] Status check_size() const;
  Status read_available_lines();
  void read_redrawn_line(std::string_view raw);
  void read_line(std::string_view raw);

  // The shortcuts.
  [[nodiscard]] bool is_long_job_log() const;
  [[nodiscard]] bool may_skip() const;
  [[nodiscard]] size_t skippable_bytes(std::string_view text) const;
  bool read_by_route(std::string_view line);
  bool read_nccl_line_by_route(std::string_view line, const LineRoute& route);
  bool read_server_line_by_route(std::string_view line, const LineRoute& route);

  // The full path.
  bool read_boundary(const RelayedLine& relayed, std::string_view text);
  bool read_tool_output(const RelayedLine& relayed, std::string_view text);
  bool read_line_without_host(std::string_view task, const Line& line);
  void count_unrecognised(std::string_view text);
  void count_line_after_tool_output();

  SectionReader& section_of_host(std::string_view host);
  SectionReader& section_of_task(std::string_view task);
  [[nodiscard]] const std::string& host_of_command() const;
  void set_command(std::string command);
  void start_command(std::string_view prefix_host, std::string command);
  void finish_tasks();
  void finish_job_log();

  ParsedFile file_;
  LineSplitter lines_;
  std::unique_ptr<joblog::JobLogParser> job_log_;
  std::string cleaned_line_;  // holds the current line if colours or secrets had to be removed
  std::string dated_line_;    // holds it if a container's time had to be put before it

  std::string command_;      // as the last prompt showed it
  std::string prompt_host_;  // as the last prompt that named a host showed it
  std::string remote_host_;  // on which the command ran, as ssh or a banner names it
  HostBanner banner_;
  OwnReportFilter own_report_;

  Sections hosts_;  // by the host in a line's prefix, which is "" for lines without one
  Sections tasks_;
  SectionReader* job_section_ = nullptr;       // gets NCCL's log of all tasks
  SectionReader* previous_section_ = nullptr;  // got the last line that names no host
  bool previous_was_of_task_ = false;

  SectionReader* raw_line_section_ = nullptr;  // is offered the next line as it stands in the file
  ShapeCache<LineRoute> routes_;
  size_t unrecognised_bytes_ = 0;   // in lines that no tool's parser recognised
  size_t nccl_bytes_ = 0;           // in lines of NCCL's log
  size_t server_bytes_ = 0;         // in lines of a server's log
  size_t shapes_tried_ = 0;         // in a long job log, on all parsers and without success
  size_t tool_lines_expected_ = 0;  // so many further lines may still belong to a tool's output
  size_t widest_line_ = 0;          // in bytes
  size_t last_nccl_width_ = 0;      // of the last line, if that was of NCCL's log; otherwise 0
};

// Reads a text that is in memory as a whole. The arguments and errors are those of Reader.
Result<ParsedFile> read_text(std::string path, std::string_view text, double now);

}  // namespace gpusleuth::paste
