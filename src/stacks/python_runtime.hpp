#pragma once

#include "stacks/python_layout.hpp"

namespace gpusleuth::stacks {

// CPython's global state in one process.
struct PythonRuntime {
  Address address = 0;  // of _PyRuntime
  PythonLayout layout;
  Address environment = 0;  // of the C library's variable `environ`; 0 if it was not found
};

// Looks in the process's program and in its libpython. Fails with EPERM, ESRCH, ENOEXEC or ENOTSUP.
Result<PythonRuntime> find_runtime(const RemoteProcess& process);

}  // namespace gpusleuth::stacks
