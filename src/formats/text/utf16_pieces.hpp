#pragma once

#include <string>
#include <string_view>

#include "base/strings/unicode.hpp"

namespace gpusleuth {

// The next piece of a text in UTF-16, as UTF-8. A piece may end anywhere: the bytes of a character that is not whole
// yet stay in `undecoded`, which the caller keeps from one piece to the next.
inline std::string decode_utf16_piece(std::string_view piece, bool is_big_endian, std::string& undecoded) {
  undecoded.append(piece);
  size_t whole = undecoded.size() / 2 * 2;
  // The first half of a surrogate pair waits for the second.
  if (whole > 0 && (static_cast<unsigned char>(undecoded[whole - (is_big_endian ? 2 : 1)]) & 0xFCU) == 0xD8) {
    whole -= 2;
  }
  std::string decoded = decode_saved_text((is_big_endian ? "\xFE\xFF" : "\xFF\xFE") + undecoded.substr(0, whole));
  undecoded.erase(0, whole);
  return decoded;
}

}  // namespace gpusleuth
