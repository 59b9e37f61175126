#include "base/strings/unicode.hpp"

#include <endian.h>
#include <boost/nowide/utf/convert.hpp>

#include <cstring>
#include <iterator>

namespace gpusleuth {
namespace {

namespace utf = boost::nowide::utf;

constexpr char32_t kReplacementCharacter = 0xFFFD;

// Decodes the bytes as UTF-8, and encodes what `map` returns for each character.
template <class Map>
std::string map_characters(std::string_view bytes, Map map) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    utf::utf_traits<char>::encode(map(consume_character(bytes)), std::back_inserter(text));
  }
  return text;
}

}  // namespace

TextEncoding detect_encoding(std::string_view start) {
  if (start.size() < 2) {
    return TextEncoding::utf8;
  }
  if (start.starts_with("\xFE\xFF") || (start[0] == '\0' && start[1] != '\0')) {
    return TextEncoding::utf16_big;
  }
  if (start.starts_with("\xFF\xFE") || (start[0] != '\0' && start[1] == '\0')) {
    return TextEncoding::utf16_little;
  }
  return TextEncoding::utf8;
}

std::string_view TextDecoder::decode(std::string_view piece) {
  if (encoding_ == TextEncoding::utf8) {
    return piece;
  }
  undecoded_ += piece;
  std::u16string units(undecoded_.size() / 2, u'\0');
  std::memcpy(units.data(), undecoded_.data(), 2 * units.size());
  for (char16_t& unit : units) {
    unit = encoding_ == TextEncoding::utf16_big ? be16toh(unit) : le16toh(unit);
  }
  // The first half of a surrogate pair waits for the second.
  if (!units.empty() && utf::utf_traits<char16_t>::trail_length(units.back()) > 0) {
    units.pop_back();
  }
  undecoded_.erase(0, 2 * units.size());
  // Boost would drop the character after a first half that has no second, even if that is a line break.
  using Utf16 = utf::utf_traits<char16_t>;
  for (size_t at = 0; at < units.size(); ++at) {
    if (Utf16::trail_length(units[at]) > 0 && !Utf16::is_trail(units[at + 1])) {
      units[at] = u'\uFFFD';
    }
  }
  decoded_ = utf::convert_string<char>(units.data(), units.data() + units.size());
  return decoded_;
}

std::string decode_saved_text(std::string_view bytes) {
  constexpr char32_t kNonBreakingSpace = 0xA0;
  TextDecoder decoder(detect_encoding(bytes));
  std::string_view text = decoder.decode(bytes);
  if (text.starts_with(kUtf8ByteOrderMark)) {
    text.remove_prefix(kUtf8ByteOrderMark.size());
  }
  return map_characters(text, [](char32_t c) {
    if (c == kNonBreakingSpace) {
      return U' ';
    }
    return c;
  });
}

std::string valid_utf8(std::string_view bytes) {
  return map_characters(bytes, [](char32_t c) { return c; });
}

std::string printable(std::string_view bytes) {
  return map_characters(bytes, [](char32_t c) {
    const bool is_control = c < 0x20 || (c >= 0x7F && c < 0xA0);
    const bool breaks_or_reverses = (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
    if (is_control || breaks_or_reverses) {
      return U'?';
    }
    return c;
  });
}

char32_t consume_character(std::string_view& text) {
  const auto* next = text.begin();
  const utf::code_point c = utf::utf_traits<char>::decode(next, text.end());
  if (c == utf::illegal || c == utf::incomplete) {
    // Only one byte is dropped, since the next may be a whole character, such as a line end.
    text.remove_prefix(1);
    return kReplacementCharacter;
  }
  text = std::string_view(next, text.end());
  return c;
}

size_t count_characters(std::string_view bytes) {
  size_t count = 0;
  for (; !bytes.empty(); ++count) {
    consume_character(bytes);
  }
  return count;
}

void append_utf8(std::string& out, char32_t c) { out += utf::convert_string<char>(&c, &c + 1); }

}  // namespace gpusleuth
