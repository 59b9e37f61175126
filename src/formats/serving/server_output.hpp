#pragma once

#include <string_view>

namespace gpusleuth::paste {

// Every line that the parser of vLLM's and SGLang's logs reads has one of these phrases, which bars separate.
inline constexpr std::string_view kServerLogPhrases =
    "KV cache usage: |#queue-req|#retracted_reqs|is preempted by|leak detected|max_num_seqs|"
    "max_running_requests|non-default args|Avg prompt throughput|Decode batch";

}  // namespace gpusleuth::paste
