#pragma once

#include "formats/paste/parser.hpp"

namespace gpusleuth::paste {

// Adds the report in a JSON document of NCCL's RAS to the section's facts. The document begins at `line` of `source`.
// Returns false if it is not RAS's, or is damaged.
bool read_ras_document(OutputSection& section, std::string_view source, size_t line, std::string_view document);

}  // namespace gpusleuth::paste
