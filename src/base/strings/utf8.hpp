#pragma once

#include <string>

namespace gpusleuth {

// A surrogate, or a number beyond Unicode, is written as U+FFFD.
void append_utf8(std::string& out, char32_t c);

}  // namespace gpusleuth
