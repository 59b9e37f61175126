#pragma once

#include "formats/paste/parser.hpp"

namespace gpusleuth::paste {

// Whether the line has the signature of a set-up fault, whatever stands around it.
bool is_setup_message(std::string_view text);

// Adds such a line to the section's facts, and returns whether it was one. The line may be another format's as well.
bool read_setup_message(OutputSection& section, const Line& line);

}  // namespace gpusleuth::paste
