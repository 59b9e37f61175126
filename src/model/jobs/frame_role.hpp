#pragma once

// What a frame of a Python stack tells about its process. The knowledge is in frame_roles.inc.

#include <cstdint>
#include <span>
#include <string_view>

#include "model/jobs/code_location.hpp"

namespace gpusleuth {

enum class FrameRole : uint8_t {
  none,

  // What the process is.
  launcher,  // it starts the ranks and waits for them
  helper,    // it serves the ranks

  // What it waits for.
  collective,
  device,       // its GPU, or a collective that it started earlier
  poll,         // something local, for which it wakes up now and then
  own_threads,  // which may well be working

  // Phases, in which a job can stand still for any time.
  startup,
  download,
  checkpoint,
  compilation,
  evaluation,
  serving,
  input,
  remote_work,
};

constexpr bool is_phase(FrameRole role) { return role >= FrameRole::startup; }

// Names a phase for a report, such as "a checkpoint". is_phase() must be true of the argument.
std::string_view describe_phase(FrameRole phase);

// The role of one frame. `line` is the text of the frame's line, or empty; it counts only for the innermost frame.
FrameRole role_of(const CodeLocation& frame, bool is_innermost, std::string_view line = {});

// Whether the line, counted from 1, is in a loop that does nothing but sleep or spin until something else happens.
// A loop that waits for a certain time is not such a loop, since it ends by itself.
bool is_in_waiting_loop(std::span<const std::string_view> source, unsigned line);

}  // namespace gpusleuth
