#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/strings/unicode.hpp"

namespace gpusleuth {

// Splits a saved text into lines of UTF-8. The text comes in pieces, in UTF-8 or UTF-16, with any line ends: call
// feed(), then next() until it returns false, and repeat; at the end call close(). It is not thread-safe.
// Log rotation leaves NULs at the start of a file, and a crash leaves them in its middle. They are dropped.
class LineSplitter {
 public:
  // In bytes. It is this large because a JSON document may stand on one line.
  static constexpr size_t kLongestLine = size_t{4} << 20U;

  // The start of the text decides the encoding. Each piece must last until next() has returned false.
  void feed(std::string_view bytes);

  // No more pieces come, so the last line needs no end. Call next() again until it returns false.
  void close();

  // False when it needs another piece. The line lasts until the next call, and may end in a carriage return.
  // What stands before and after a run of NULs comes as two lines, which have one number. So does a progress bar
  // that redraws itself with carriage returns and goes on in the next piece.
  bool next(std::string_view& line);

  // The text that next() would go on with, if it stands at the start of a line; else nothing.
  [[nodiscard]] std::string_view ahead() const { return partial_.empty() ? rest_ : std::string_view(); }

  // Passes over the lines, and the drawings of a progress bar, that end in the first `bytes` of ahead().
  // Returns the number of lines.
  size_t skip(size_t bytes);

  // False once the start has shown the input to be binary, which then gives no lines.
  [[nodiscard]] bool is_text() const { return !is_binary_; }

  // Of the line that next() gave last, counted from 1.
  [[nodiscard]] size_t line_number() const { return line_number_; }

  // The number of the first line that was longer than kLongestLine and has lost its rest, or 0.
  [[nodiscard]] size_t first_cut() const { return first_cut_; }

 private:
  [[nodiscard]] std::optional<TextEncoding> encoding_of(std::string_view start) const;
  void begin(std::string_view start);
  void read_up_to_nuls(std::string_view text);
  bool next_before_nuls(std::string_view& line);

  bool has_begun_ = false;  // the encoding is decided
  bool is_binary_ = false;
  TextDecoder decoder_;
  bool ends_in_returns_ = false;  // its lines end in a carriage return alone
  bool closed_ = false;
  size_t leading_nuls_ = 0;
  std::string start_;           // what follows leading NULs, until it is enough to show the encoding
  std::string_view rest_;       // what is unread of the piece, up to any run of NULs
  std::string_view from_nuls_;  // the piece from the run of NULs at which `rest_` ends; empty if there is none
  bool keeps_number_ = false;   // the next line is a further part of the last one
  std::string partial_;         // the start of a line that goes on in the next piece
  std::string joined_;          // the last line, if it came in several pieces
  size_t line_number_ = 0;
  size_t first_cut_ = 0;
};

}  // namespace gpusleuth
