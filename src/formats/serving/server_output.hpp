#pragma once

#include <string_view>

namespace gpusleuth::paste {

// Every line that the parser of vLLM's and SGLang's logs reads has one of these phrases, which bars separate.
inline constexpr std::string_view kServerLogPhrases =
    "KV cache usage: |#queue-req|#retracted_reqs|is preempted by|leak detected|max_num_seqs|"
    "max_running_requests|non-default args|Avg prompt throughput|Decode batch";

// Whether the line has one of those phrases.
bool is_server_line(std::string_view text);

// Whether it is a whole line with a server's periodic figures. Such a line is complete in itself.
bool is_periodic_server_line(std::string_view text);

}  // namespace gpusleuth::paste
