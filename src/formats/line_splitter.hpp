#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gpusleuth {

// Cuts a saved text, which comes piece by piece in UTF-8 or UTF-16 and with any line ends, into lines of UTF-8.
class LineSplitter {
 public:
  // A JSON document may stand on one line.
  static constexpr size_t kLongestLine = size_t{4} << 20U;

  // The first piece decides the encoding. Each must last until next() has returned false.
  void feed(std::string_view bytes);

  // No more pieces come, so the last line needs no end.
  void close() { closed_ = true; }

  // False when it needs another piece. The line lasts until the next call, and may end in a carriage return.
  bool next(std::string_view& line);

  [[nodiscard]] bool is_text() const { return encoding_ != Encoding::binary; }
  [[nodiscard]] size_t line_number() const { return line_number_; }

  // The number of the first line that was longer than kLongestLine and has lost its rest, or 0.
  [[nodiscard]] size_t first_cut() const { return first_cut_; }

 private:
  enum class Encoding : uint8_t { undecided, utf8, utf16_little, utf16_big, binary };

  static Encoding encoding_of(std::string_view start);
  std::string_view decode(std::string_view bytes);

  Encoding encoding_ = Encoding::undecided;
  bool ends_in_returns_ = false;
  bool closed_ = false;
  std::string undecoded_;
  std::string decoded_;
  std::string_view rest_;
  std::string partial_;
  std::string joined_;
  size_t line_number_ = 0;
  size_t first_cut_ = 0;
};

}  // namespace gpusleuth
