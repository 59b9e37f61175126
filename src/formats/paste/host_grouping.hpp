#pragma once

#include <vector>

#include "formats/paste/parser.hpp"

namespace gpusleuth::paste {

// Joins what several files say of each host, and returns the hosts in the order of their names.
// Output that names no host goes to the only host that the other output names, if there is just one. But two such files
// with the same kind of listing, such as nvidia-smi's table, must be of two hosts. Those are named after their folders,
// or after their paths if they share a folder.
std::vector<Facts> group_by_host(std::vector<ParsedFile> files);

}  // namespace gpusleuth::paste
