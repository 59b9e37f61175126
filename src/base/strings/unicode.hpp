#pragma once

#include <string>
#include <string_view>

namespace gpusleuth {

// A file as an editor or a spreadsheet saved it, as plain UTF-8: UTF-16 is converted, a byte order mark
// dropped, and a non-breaking space made an ordinary one.
std::string decode_saved_text(std::string_view bytes);

// Bytes that are not UTF-8 become U+FFFD.
std::string valid_utf8(std::string_view bytes);

// Valid UTF-8 in which no control character can move a terminal's cursor or start a new line of a log.
std::string printable(std::string_view bytes);

}  // namespace gpusleuth
