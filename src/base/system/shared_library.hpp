#pragma once

#include <dlfcn.h>

#include <initializer_list>

#include "base/error.hpp"

namespace gpusleuth {

// A vendor's library, loaded at run time. It is never unloaded: drivers leave threads running in it.
class SharedLibrary {
 public:
  // Loads the first of the names that the dynamic loader finds. If none loads, the error is that of the first.
  static Result<SharedLibrary> load(std::initializer_list<const char*> names) {
    std::string cause;
    for (const char* name : names) {
      if (void* handle = dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
        return SharedLibrary(handle);
      }
      if (const char* error = dlerror(); error != nullptr && cause.empty()) {
        cause = error;
      }
    }
    return fail("{}", cause);
  }

  // Returns null if the library lacks the symbol. `Function` must be the symbol's real type, which nothing checks.
  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(handle_, name));
  }

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}

  void* handle_;
};

}  // namespace gpusleuth
