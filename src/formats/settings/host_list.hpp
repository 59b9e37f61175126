#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"

namespace gpusleuth {

// Returns the names in a list of hosts, in their order and without repeats. Commas, semicolons, blanks or lines
// separate them, and Slurm's ranges such as n[01-08,12] are expanded. A # starts a comment, and "slots=8" in an MPI
// host file is skipped. It fails for a malformed range, and for more than 200,000 names.
Result<std::vector<std::string>> expand_host_list(std::string_view text);

}  // namespace gpusleuth
