#include "formats/text/line_splitter.hpp"

#include <algorithm>

#include "base/text.hpp"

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

// `start` is what follows the leading NULs. Absent for binary data. Unlike detect_encoding(), this must allow for those
// NULs, of which the last may be half of the first character.
std::optional<TextEncoding> LineSplitter::encoding_of(std::string_view start) const {
  start = start.substr(0, kEnoughToTell);
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) {
    return detect_encoding(start);
  }
  const auto controls = static_cast<size_t>(std::ranges::count_if(start, [](char c) { return c > 0 && c < '\a'; }));
  if (alternates_with_nuls(start) && controls == 0) {
    if (leading_nuls_ % 2 == 1) {
      return TextEncoding::utf16_big;
    }
    return TextEncoding::utf16_little;
  }
  if (controls > start.size() / 100 && contains(start, {"\0", 1})) {
    return std::nullopt;
  }
  return TextEncoding::utf8;
}

void LineSplitter::begin(std::string_view start) {
  has_begun_ = true;
  const std::optional<TextEncoding> encoding = encoding_of(start);
  if (!encoding) {
    is_binary_ = true;
    return;
  }
  decoder_ = TextDecoder(*encoding);
  if (encoding == TextEncoding::utf16_big && !start.starts_with("\xFE\xFF")) {
    // The last of the leading NULs was half of the first character.
    decoder_.decode({"\0", 1});
  }
  const std::string_view text = decoder_.decode(start);
  // A progress bar, too, can fill the first piece without a line feed.
  ends_in_returns_ = !contains(text, "\n") && contains(text.substr(0, text.size() - 1), "\r") &&
                     !text.starts_with('\r') && !contains(text, "%|");
  read_up_to_nuls(text);
}

void LineSplitter::read_up_to_nuls(std::string_view text) {
  rest_ = text.substr(0, text.find(kNulRun));
  from_nuls_ = text.substr(rest_.size());
}

void LineSplitter::feed(std::string_view bytes) {
  if (is_binary_) {
    return;
  }
  if (has_begun_) {
    read_up_to_nuls(decoder_.decode(bytes));
    return;
  }
  std::string_view text = bytes;
  if (start_.empty()) {
    text = without_leading_nuls(bytes);
  }
  leading_nuls_ += bytes.size() - text.size();
  if (leading_nuls_ == 0 && !text.empty()) {
    begin(text);
  } else if (start_.append(text).size() >= kEnoughToTell) {
    begin(start_);
  }
}

void LineSplitter::close() {
  closed_ = true;
  if (!has_begun_ && !start_.empty()) {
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
  // Without a line feed, give what a progress bar has drawn so far. The last byte may be the start of a CRLF.
  if (!ends_line && rest_.size() > 1) {
    end = rest_.rfind('\r', rest_.size() - 2);
  }
  const bool is_whole = end != std::string_view::npos;
  line = rest_.substr(0, end);
  rest_.remove_prefix(line.size());
  if (is_whole) {
    rest_.remove_prefix(1);
  }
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
