#pragma once

// Offering a line to every parser takes several microseconds. These tests tell Reader which lines of a long log need
// fewer parsers, or none. They may be called from any thread.

#include <cstdint>
#include <string_view>

#include "base/strings/phrase_finder.hpp"
#include "base/strings/shape_cache.hpp"
#include "formats/paste/shell_lines.hpp"

namespace gpusleuth::paste {

// Which parsers need the lines of one shape. See shape_cache.hpp for what a shape is.
struct LineRoute {
  enum class Kind : uint8_t {
    all_parsers,  // it has colours, a secret, a prompt, or a phrase that a tool prints
    untried,      // it has none of these, but a tool's parser may recognise it all the same
    job_log,      // it was offered to all parsers and none recognised it, so only the job log's parser needs it
    nccl_log,     // only the parsers of NCCL's log and of the job's log need it
    server_log,   // it has a server's periodic figures, so only the parsers of its log and of the job's log need it
  };

  Kind kind = Kind::all_parsers;
  bool is_plain_nccl_info = false;  // it is a line of NCCL INFO in which the job log's parser would find nothing

  // The parts of a RelayedLine. They are not set for `all_parsers`.
  TextSpan text;
  TextSpan host;
  TextSpan task;
};

// `line` is as it stands in the file, and `command` is the one that printed it, if a prompt showed that.
LineRoute find_route(std::string_view line, std::string_view command);

// Whether the line is one of NCCL INFO in which no parser would find anything. Most such lines hold addresses, so each
// has a shape of its own and a LineRoute would not be used twice.
bool is_ignorable_nccl_info(std::string_view line);

// In the midst of a long job log, a line that has none of these phrases can be skipped.
// `has_diverged` is JobLogParser::has_diverged().
const PhraseFinder& phrases_worth_reading(bool has_diverged);

}  // namespace gpusleuth::paste
