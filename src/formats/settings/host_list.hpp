#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"

namespace gpusleuth {

// Names between commas, semicolons, blanks or lines, each given once, with Slurm's ranges as in n[01-08,12]. A # starts
// a comment, and what an MPI host file says after a name is passed over.
Result<std::vector<std::string>> expand_host_list(std::string_view text);

}  // namespace gpusleuth
