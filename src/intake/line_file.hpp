#pragma once

#include <memory>
#include <string>

#include "base/error.hpp"
#include "base/system/fd.hpp"
#include "formats/text/line_splitter.hpp"

struct gzFile_s;  // NOLINT(readability-identifier-naming)

namespace gpusleuth {

// Reads the lines of a text file, which may be gzipped or UTF-16. It strips colours, and skips blank lines, empty rows
// of a spreadsheet and Markdown's fences.
class LineFile {
 public:
  // Reads from the start of `file`, which must be a regular file. It moves the file's offset, so only one LineFile may
  // read a file at a time.
  explicit LineFile(const Fd& file);

  // For a text in memory, which must outlast it.
  explicit LineFile(std::string_view text);

  // False at the end. The line lasts until the next call.
  bool next(std::string_view& line);

  [[nodiscard]] size_t line_number() const { return lines_.line_number(); }

  // As they are stored, so compressed for gzip. Only for a file.
  [[nodiscard]] double bytes_read() const;

  // Why it ended early; empty if it did not.
  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  bool read_piece();
  bool refill();

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::string_view text_;  // what is left, where there is no file
  std::string piece_;
  LineSplitter lines_;
  std::string plain_;
  size_t plain_pieces_ = 0;  // how many pieces in a row, up to the present one, had nothing to strip
  bool ended_ = false;
  std::string problem_;
};

}  // namespace gpusleuth
