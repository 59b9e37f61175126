#pragma once

#include <string_view>
#include <vector>

namespace gpusleuth::paste {

// PyTorch prints this on a line of its own, and NCCL's last warning on the next.
inline constexpr std::string_view kNcclLastError = "Last error:";

// Whether the line is of NCCL's or RCCL's log, or is PyTorch's message on an error of NCCL or of CUDA's start-up.
// Such lines of all ranks are read together, as the log of one job.
bool is_nccl_line(std::string_view text);

// A line of NCCL INFO that has none of these phrases adds nothing to the facts.
std::vector<std::string_view> significant_nccl_phrases();

}  // namespace gpusleuth::paste
