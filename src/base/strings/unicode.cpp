#include "base/strings/unicode.hpp"

#include <algorithm>
#include <array>

#include "base/strings/utf8.hpp"

namespace gpusleuth {
namespace {

constexpr char32_t kReplacement = 0xFFFD;

constexpr bool is_surrogate(char32_t c) { return c >= 0xD800 && c <= 0xDFFF; }

// Removes one character from the text, or one byte if the text does not start with a character.
char32_t take_character(std::string_view& text) {
  constexpr std::array<char32_t, 4> kSmallest{0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text.front());
  text.remove_prefix(1);
  if (lead < 0x80) {
    return lead;
  }
  const size_t trailing = (lead >= 0xC0 ? 1U : 0U) + (lead >= 0xE0 ? 1U : 0U) + (lead >= 0xF0 ? 1U : 0U);
  if (trailing == 0 || lead > 0xF4 || text.size() < trailing) {
    return kReplacement;
  }
  char32_t c = lead & (0x3FU >> trailing);
  for (const char next : text.substr(0, trailing)) {
    const auto byte = static_cast<unsigned char>(next);
    if ((byte & 0xC0U) != 0x80) {
      return kReplacement;
    }
    c = (c << 6U) | (byte & 0x3FU);
  }
  if (c < kSmallest[trailing] || c > 0x10FFFF || is_surrogate(c)) {
    return kReplacement;
  }
  text.remove_prefix(trailing);
  return c;
}

template <class Map>
std::string map_characters(std::string_view text, Map map) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    append_utf8(out, map(take_character(text)));
  }
  return out;
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit_at = [&](size_t at) -> char32_t {
    const char32_t first = static_cast<unsigned char>(bytes[at]);
    const char32_t second = static_cast<unsigned char>(bytes[at + 1]);
    if (big_endian) {
      return (first << 8U) | second;
    }
    return (second << 8U) | first;
  };
  std::string out;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    char32_t c = unit_at(at);
    if ((c & 0xFC00U) == 0xD800 && at + 3 < bytes.size() && (unit_at(at + 2) & 0xFC00U) == 0xDC00) {
      at += 2;
      c = 0x10000 + ((c & 0x3FFU) << 10U) + (unit_at(at) & 0x3FFU);
    }
    append_utf8(out, c);
  }
  return out;
}

}  // namespace

void append_utf8(std::string& out, char32_t c) {
  if (is_surrogate(c) || c > 0x10FFFF) {
    c = kReplacement;
  }
  constexpr std::array<char32_t, 4> kLeads{0x00, 0xC0, 0xE0, 0xF0};
  // From each of these on, a character takes one more byte.
  constexpr std::array<char32_t, 3> kLonger{0x80, 0x800, 0x10000};
  const auto trailing = static_cast<unsigned>(std::ranges::upper_bound(kLonger, c) - kLonger.begin());
  out += static_cast<char>(kLeads[trailing] | (c >> (6 * trailing)));
  for (unsigned left = trailing; left > 0; --left) {
    out += static_cast<char>(0x80U | ((c >> (6 * (left - 1))) & 0x3FU));
  }
}

std::string decode_saved_text(std::string_view bytes) {
  const bool one_zero = bytes.size() >= 2 && (bytes[0] == '\0') != (bytes[1] == '\0');
  std::string text(bytes);
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF") || one_zero) {
    text = from_utf16(bytes, bytes[0] == '\xFE' || bytes[0] == '\0');
  }
  if (text.starts_with("\xEF\xBB\xBF")) {
    text.erase(0, 3);
  }
  return map_characters(text, [](char32_t c) { return c == 0xA0 ? U' ' : c; });
}

std::string valid_utf8(std::string_view bytes) {
  return map_characters(bytes, [](char32_t c) { return c; });
}

std::string printable(std::string_view bytes) {
  return map_characters(bytes, [](char32_t c) {
    const bool breaks_or_reverses = (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
    if (c < 0x20 || (c >= 0x7F && c < 0xA0) || breaks_or_reverses) {
      return U'?';
    }
    return c;
  });
}

}  // namespace gpusleuth
