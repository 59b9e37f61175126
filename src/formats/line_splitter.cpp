#include "formats/line_splitter.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/unicode.hpp"

namespace gpusleuth {

LineSplitter::Encoding LineSplitter::encoding_of(std::string_view start) {
  start = start.substr(0, 1024);
  const bool one_zero = start.size() >= 2 && (start[0] == '\0') != (start[1] == '\0');
  const auto controls = static_cast<size_t>(std::ranges::count_if(start, [](char c) { return c > 0 && c < '\a'; }));
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF") || (one_zero && controls == 0)) {
    return start[0] == '\xFE' || start[0] == '\0' ? Encoding::utf16_big : Encoding::utf16_little;
  }
  return controls > start.size() / 100 && contains(start, {"\0", 1}) ? Encoding::binary : Encoding::utf8;
}

std::string_view LineSplitter::decode(std::string_view bytes) {
  if (encoding_ != Encoding::utf16_big && encoding_ != Encoding::utf16_little) {
    return is_text() ? bytes : "";
  }
  const bool big = encoding_ == Encoding::utf16_big;
  undecoded_.append(bytes);
  size_t whole = undecoded_.size() / 2 * 2;
  // The first half of a surrogate pair waits for the second.
  if (whole > 0 && (static_cast<unsigned char>(undecoded_[whole - (big ? 2 : 1)]) & 0xFCU) == 0xD8) {
    whole -= 2;
  }
  decoded_ = decode_saved_text((big ? "\xFE\xFF" : "\xFF\xFE") + undecoded_.substr(0, whole));
  undecoded_.erase(0, whole);
  return decoded_;
}

void LineSplitter::feed(std::string_view bytes) {
  const bool is_first = encoding_ == Encoding::undecided && !bytes.empty();
  encoding_ = is_first ? encoding_of(bytes) : encoding_;
  rest_ = decode(bytes);
  if (is_first) {
    ends_in_returns_ = !contains(rest_, "\n") && contains(rest_.substr(0, rest_.size() - 1), "\r");
  }
}

bool LineSplitter::next(std::string_view& line) {
  const size_t end = ends_in_returns_ ? rest_.find_first_of("\r\n") : rest_.find('\n');
  const bool is_whole = end != std::string_view::npos;
  line = rest_.substr(0, end);
  rest_.remove_prefix(line.size() + (is_whole ? 1 : 0));
  if (const size_t room = kLongestLine - partial_.size(); line.size() > room) {
    line = line.substr(0, room);
    first_cut_ = first_cut_ == 0 ? line_number_ + 1 : first_cut_;
  }
  if (!is_whole || !partial_.empty()) {
    partial_.append(line);
    if (!is_whole && (!closed_ || partial_.empty())) {
      return false;
    }
    joined_.swap(partial_);
    partial_.clear();
    line = joined_;
  }
  ++line_number_;
  return true;
}

}  // namespace gpusleuth
