#pragma once

#include <cstdint>
#include <string_view>

namespace gpusleuth {

// A signal that can end a job.
struct FatalSignal {
  enum class Kind : uint8_t {
    crash,    // the process did something that the machine refuses
    kill,     // SIGKILL, which the kernel sends when memory runs out
    abort,    // the process gave up, usually after an error that it has printed
    request,  // something asked it to end
  };

  int number = 0;
  std::string_view name;         // SIGSEGV
  std::string_view description;  // as shells and srun print it: "Segmentation fault"
  Kind kind{};
  std::string_view action;
};

// Null for a signal that does not end jobs.
const FatalSignal* find_fatal_signal(int number);

// By its number, its name or its description. Null for any other text.
const FatalSignal* find_fatal_signal(std::string_view text);

// The signal that an exit status stands for: 137 from a shell or -9 from Python mean SIGKILL. Null for any other.
const FatalSignal* signal_of_status(int status);

}  // namespace gpusleuth
