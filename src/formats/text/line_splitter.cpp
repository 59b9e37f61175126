#include "formats/text/line_splitter.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "formats/text/utf16_pieces.hpp"

namespace gpusleuth {

namespace {

constexpr size_t kEnoughToTell = 1024;
// A lone NUL is noise within a line, as a serial console makes it.
constexpr std::string_view kNulRun("\0\0", 2);

std::string_view without_leading_nuls(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of('\0'), text.size()));
}

// Without a byte order mark, UTF-16 shows by a NUL after each of its first characters.
bool alternates_with_nuls(std::string_view text) {
  return text.size() >= 2 && text[1] == '\0' && (text.size() < 4 || (text[2] != '\0' && text[3] == '\0'));
}

}  // namespace

// `start` is what follows the leading NULs.
LineSplitter::Encoding LineSplitter::encoding_of(std::string_view start) const {
  start = start.substr(0, kEnoughToTell);
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) {
    if (start[0] == '\xFE') {
      return Encoding::utf16_big;
    }
    return Encoding::utf16_little;
  }
  const auto controls = static_cast<size_t>(std::ranges::count_if(start, [](char c) { return c > 0 && c < '\a'; }));
  if (alternates_with_nuls(start) && controls == 0) {
    if (leading_nuls_ % 2 == 1) {
      return Encoding::utf16_big;
    }
    return Encoding::utf16_little;
  }
  if (controls > start.size() / 100 && contains(start, {"\0", 1})) {
    return Encoding::binary;
  }
  return Encoding::utf8;
}

void LineSplitter::begin(std::string_view start) {
  encoding_ = encoding_of(start);
  if (encoding_ == Encoding::utf16_big && !start.starts_with("\xFE\xFF")) {
    // The last of the leading NULs was half of the first character.
    undecoded_.assign(1, '\0');
  }
  const std::string_view text = decode(start);
  // A progress bar, too, can fill the first piece without a line feed.
  ends_in_returns_ = !contains(text, "\n") && contains(text.substr(0, text.size() - 1), "\r") &&
                     !text.starts_with('\r') && !contains(text, "%|");
  read_up_to_nuls(text);
}

std::string_view LineSplitter::decode(std::string_view bytes) {
  if (encoding_ != Encoding::utf16_big && encoding_ != Encoding::utf16_little) {
    if (is_text()) {
      return bytes;
    }
    return "";
  }
  decoded_ = decode_utf16_piece(bytes, encoding_ == Encoding::utf16_big, undecoded_);
  return decoded_;
}

void LineSplitter::read_up_to_nuls(std::string_view text) {
  rest_ = text.substr(0, text.find(kNulRun));
  from_nuls_ = text.substr(rest_.size());
}

void LineSplitter::feed(std::string_view bytes) {
  if (encoding_ != Encoding::undecided) {
    read_up_to_nuls(decode(bytes));
    return;
  }
  const std::string_view text = start_.empty() ? without_leading_nuls(bytes) : bytes;
  leading_nuls_ += bytes.size() - text.size();
  if (leading_nuls_ == 0 && !text.empty()) {
    begin(text);
  } else if (start_.append(text).size() >= kEnoughToTell) {
    begin(start_);
  }
}

void LineSplitter::close() {
  closed_ = true;
  if (encoding_ == Encoding::undecided && !start_.empty()) {
    begin(start_);
  }
}

bool LineSplitter::next(std::string_view& line) {
  while (!next_before_nuls(line)) {
    if (from_nuls_.empty()) {
      return false;
    }
    read_up_to_nuls(without_leading_nuls(from_nuls_));
  }
  return true;
}

size_t LineSplitter::skip(size_t bytes) {
  const std::string_view skipped = ahead().substr(0, ahead().substr(0, bytes).find_last_of("\r\n") + 1);
  const char line_end = ends_in_returns_ ? '\r' : '\n';
  size_t lines = 0;
  for (size_t at = skipped.find(line_end); at != std::string_view::npos; at = skipped.find(line_end, at + 1)) {
    ++lines;
  }
  rest_.remove_prefix(skipped.size());
  line_number_ += lines;
  return lines;
}

bool LineSplitter::next_before_nuls(std::string_view& line) {
  size_t end = ends_in_returns_ ? rest_.find_first_of("\r\n") : rest_.find('\n');
  const bool ends_line = end != std::string_view::npos;
  if (!ends_line && rest_.size() > 1) {
    end = rest_.rfind('\r', rest_.size() - 2);
  }
  const bool is_whole = end != std::string_view::npos;
  line = rest_.substr(0, end);
  rest_.remove_prefix(line.size() + (is_whole ? 1 : 0));
  if (const size_t room = kLongestLine - partial_.size(); line.size() > room) {
    line = line.substr(0, room);
    if (first_cut_ == 0) {
      first_cut_ = line_number_ + 1;
    }
  }
  if (!is_whole || !partial_.empty()) {
    partial_.append(line);
    const bool may_go_on = !closed_ && from_nuls_.empty();
    if (!is_whole && (may_go_on || partial_.empty())) {
      return false;
    }
    joined_.swap(partial_);
    partial_.clear();
    line = joined_;
  }
  if (!std::exchange(keeps_number_, !ends_line)) {
    ++line_number_;
  }
  return true;
}

}  // namespace gpusleuth
