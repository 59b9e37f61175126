#pragma once

#include <optional>
#include <vector>

#include "stacks/code_cache.hpp"
#include "stacks/frame_walker.hpp"
#include "stacks/python_process.hpp"
#include "stacks/python_runtime.hpp"

namespace gpusleuth::stacks {

// The threads of a process's main interpreter. A result is absent if the memory could not be read or made no sense,
// whatever the reason.
class Interpreter {
 public:
  Interpreter(const RemoteProcess& process, const PythonRuntime& runtime)
      : runtime_(runtime), memory_(process), walker_(process, runtime.layout), codes_(process, runtime.layout) {}

  // These do what PythonProcess's methods of the same names promise.
  std::optional<std::vector<PythonThread>> read_threads();
  std::optional<MainThreadSample> read_main_thread();
  std::optional<std::string> read_environment();

  [[nodiscard]] const PythonLayout& layout() const { return runtime_.layout; }

 private:
  struct ThreadState {
    Address address = 0;
    Address interpreter = 0;
    uint64_t id = 0;
    unsigned native_id = 0;
    bool is_main = false;

    bool operator==(const ThreadState&) const = default;
  };

  std::optional<std::vector<ThreadState>> list_threads();
  std::optional<std::vector<ThreadState>> walk_thread_list();
  bool is_still_main(const ThreadState& thread);
  [[nodiscard]] Address gil_state_of(const ThreadState& thread) const;
  [[nodiscard]] Address collector_state_of(const ThreadState& thread) const;
  bool holds_gil(const ThreadState& thread);
  std::optional<std::vector<CodeLocation>> read_stack(const ThreadState& thread);

  PythonRuntime runtime_;
  ProcessMemory memory_;
  FrameWalker walker_;
  CodeCache codes_;
  std::optional<ThreadState> main_thread_;  // as it was last listed
};

}  // namespace gpusleuth::stacks
