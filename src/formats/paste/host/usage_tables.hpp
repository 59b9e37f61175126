#pragma once

#include "formats/paste/parser.hpp"

// The tools that show how busy a node is at one moment, besides the vendors' own.
namespace gpusleuth::paste {

std::unique_ptr<Parser> make_gpustat_parser(Section& section);
std::unique_ptr<Parser> make_top_parser(Section& section);
std::unique_ptr<Parser> make_free_parser(Section& section);

}  // namespace gpusleuth::paste
