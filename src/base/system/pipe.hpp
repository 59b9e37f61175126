#pragma once

#include <fcntl.h>

#include <array>
#include <cerrno>

#include "base/error.hpp"
#include "base/system/fd.hpp"

namespace gpusleuth {

// The two ends of a pipe.
struct Pipe {
  Fd reader;
  Fd writer;
};

// Both ends block, and close on exec. It fails if the process has no descriptors left.
inline Result<Pipe> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    return fail_system("pipe", errno);
  }
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

}  // namespace gpusleuth
