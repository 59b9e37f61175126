#include "probes/cuda_driver.hpp"

#include "base/system/shared_library.hpp"

namespace gpusleuth {

Result<CudaDriver> CudaDriver::load() {
  const auto library = SharedLibrary::load({"libcuda.so.1"});
  if (!library) {
    return fail("{}. In a container, NVIDIA_DRIVER_CAPABILITIES must include compute", library.error().message);
  }
  CudaDriver driver;
  // Drivers before CUDA 12.8 have it only under its first name.
  driver.elapsed_ms = library->find<int(float*, Handle, Handle)>("cuEventElapsedTime");
  std::string missing;
  const auto find = [&]<class Function>(Function*& function, const char* symbol) {
    Function* found = library->find<Function>(symbol);
    if (found != nullptr) {
      function = found;
    }
    if (function == nullptr) {
      missing = symbol;
    }
  };
#define CUDA_CALL(member, symbol, ...) find(driver.member, #symbol);
#include "probes/cuda_calls.inc"
#undef CUDA_CALL
  if (!missing.empty()) {
    return fail("libcuda lacks {}", missing);
  }
  return driver;
}

}  // namespace gpusleuth
