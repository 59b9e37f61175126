#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gpusleuth {

// Cuts a saved text, which comes piece by piece in UTF-8 or UTF-16 and with any line ends, into lines of UTF-8.
// A rotation leaves NULs at a log's start, and a crash leaves them in its middle. They are dropped, however many.
class LineSplitter {
 public:
  // A JSON document may stand on one line.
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

  [[nodiscard]] bool is_text() const { return encoding_ != Encoding::binary; }
  [[nodiscard]] size_t line_number() const { return line_number_; }

  // The number of the first line that was longer than kLongestLine and has lost its rest, or 0.
  [[nodiscard]] size_t first_cut() const { return first_cut_; }

 private:
  enum class Encoding : uint8_t { undecided, utf8, utf16_little, utf16_big, binary };

  [[nodiscard]] Encoding encoding_of(std::string_view start) const;
  void begin(std::string_view start);
  std::string_view decode(std::string_view bytes);
  void read_up_to_nuls(std::string_view text);
  bool next_before_nuls(std::string_view& line);

  Encoding encoding_ = Encoding::undecided;
  bool ends_in_returns_ = false;
  bool closed_ = false;
  std::string undecoded_;
  std::string decoded_;
  size_t leading_nuls_ = 0;
  std::string start_;  // what follows leading NULs, until it is enough to show the encoding
  std::string_view rest_;
  std::string_view from_nuls_;  // the piece from the run of NULs at which `rest_` ends; empty if there is none
  bool keeps_number_ = false;
  std::string partial_;
  std::string joined_;
  size_t line_number_ = 0;
  size_t first_cut_ = 0;
};

}  // namespace gpusleuth
