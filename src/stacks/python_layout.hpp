#pragma once

#include <optional>
#include <string>

#include "stacks/process_memory.hpp"

namespace gpusleuth::stacks {

// No offset in a thread, a frame or an object reaches this.
inline constexpr Address kLargestObjectOffset = 512;

// The offsets, in bytes, of the members that we read in one build of CPython 3. Each is named after its structure.
struct PythonLayout {
  unsigned minor = 0;
  bool is_free_threaded = false;

#define PYTHON_OFFSET(name, ...) Address name = 0;
#include "stacks/python_offsets.inc"
#undef PYTHON_OFFSET

  // These follow from the others.
  Address runtime_main_interpreter = 0;
  Address runtime_main_thread_id = 0;
  std::optional<Address> cframe_frame;  // where thread_frame leads to a _PyCFrame
  Address code_first_traceable = 0;
  Address string_other_data = 0;  // of a string that is not ASCII
  unsigned string_kind_bit = 0;   // the first of the bits "kind", "compact" and "ascii" in string_state

  // Up to 3.10 a frame is a Python object. Later it is a plain structure.
  [[nodiscard]] bool has_frame_objects() const { return minor <= 10; }

  // From 3.12 no two code objects have the same co_version.
  [[nodiscard]] bool has_code_versions() const { return minor >= 12; }

  // Such as "3.12", or "3.14t" for a free-threaded build.
  [[nodiscard]] std::string version() const {
    std::string text = fmt::format("3.{}", minor);
    if (is_free_threaded) {
      text += 't';
    }
    return text;
  }
};

// `version` has the form of sys.hexversion, and `runtime` is the address of _PyRuntime. Fails with ENOTSUP.
Result<PythonLayout> read_layout(ProcessMemory& memory, Address runtime, uint64_t version);

// The version that the runtime itself states, as it does from 3.13.
std::optional<uint64_t> read_stated_version(ProcessMemory& memory, Address runtime);

}  // namespace gpusleuth::stacks
