#pragma once

// Turns bytes from outside into valid UTF-8, with Boost.Nowide. No function here fails: what cannot be decoded becomes
// U+FFFD.

#include <cstdint>
#include <string>
#include <string_view>

namespace gpusleuth {

enum class TextEncoding : uint8_t { utf8, utf16_little, utf16_big };

// U+FEFF in UTF-8, which editors on Windows put at the start of a file.
inline constexpr std::string_view kUtf8ByteOrderMark = "\xEF\xBB\xBF";

// Tells a file's encoding from its first two bytes: a byte order mark, or the NUL that an ASCII character has in
// UTF-16.
TextEncoding detect_encoding(std::string_view start);

// Converts a text that comes in pieces to UTF-8. UTF-8 passes through unchecked, and a byte order mark is kept.
class TextDecoder {
 public:
  explicit TextDecoder(TextEncoding encoding = TextEncoding::utf8) : encoding_(encoding) {}

  // A piece may end inside a character, which then comes with the next piece. The result is valid until the next call,
  // and no longer than `piece`.
  std::string_view decode(std::string_view piece);

 private:
  TextEncoding encoding_;
  std::string undecoded_;  // the bytes of a character that is not complete yet
  std::string decoded_;
};

// Decodes a whole file as an editor or a spreadsheet saved it. UTF-16 is converted, a byte order mark is dropped, and a
// non-breaking space becomes an ordinary one.
std::string decode_saved_text(std::string_view bytes);

// Replaces each byte that is not part of a UTF-8 character by U+FFFD.
std::string valid_utf8(std::string_view bytes);

// Like valid_utf8(), and also replaces by '?' each character that could move a terminal's cursor, start a new line in a
// log or reverse the direction of the text. Use it on any text from outside before showing it.
std::string printable(std::string_view bytes);

// Removes the first UTF-8 character from `text`, which must not be empty, and returns it. A byte that starts no
// character is removed alone, and gives U+FFFD.
char32_t consume_character(std::string_view& text);

// Counts code points, not a terminal's cells. A byte that is not part of a UTF-8 character counts as one.
size_t count_characters(std::string_view bytes);

// A surrogate, or a number beyond Unicode, is written as U+FFFD.
void append_utf8(std::string& out, char32_t c);

}  // namespace gpusleuth
