#pragma once

#include "formats/paste/parser.hpp"

namespace gpusleuth::paste {

// The lines of the first parser hold one of these, which bars separate.
inline constexpr std::string_view kServerLogPhrases =
    "KV cache usage: |#queue-req|#retracted_reqs|is preempted by|leak detected|max_num_seqs|"
    "max_running_requests|non-default args";

// The periodic lines of vLLM's and SGLang's logs, and those on preemptions and settings.
std::unique_ptr<Parser> make_server_log_parser(Section& section);

// What their /metrics gave.
std::unique_ptr<Parser> make_server_scrape_parser(Section& section);

}  // namespace gpusleuth::paste
