#pragma once

#include "formats/paste/parser.hpp"

namespace gpusleuth::paste {

// For the text of NCCL's RAS.
std::unique_ptr<Parser> make_ras_parser(Section& section);

// Adds the report in a JSON document that begins at `line`. False if it is not RAS's, or is damaged.
bool read_ras_document(Section& section, std::string_view source, size_t line, std::string_view document);

}  // namespace gpusleuth::paste
