// Our declarations of libcuda, against NVIDIA's header.

#include <cuda.h>
#include <gtest/gtest.h>

#include <vector>

#include "probes/cuda_driver.hpp"

namespace gpusleuth {
namespace {

// What a call's convention depends on.
template <class T>
std::string shape() {
  if constexpr (std::is_pointer_v<T>) {
    using Target = std::remove_cv_t<std::remove_pointer_t<T>>;
    if constexpr (std::is_void_v<Target> || std::is_class_v<Target>) {
      return "handle";
    } else {
      return shape<Target>() + "*";
    }
  } else {
    return (std::is_floating_point_v<T> ? "float" : "whole") + std::to_string(sizeof(T));
  }
}

template <class Returned, class... Parameters>
std::vector<std::string> shapes(Returned (* /*function*/)(Parameters...)) {
  return {shape<Returned>(), shape<Parameters>()...};
}

TEST(CudaAbi, EveryCallHasTheHeadersParameters) {
#define CUDA_CALL(member, symbol, ...) \
  EXPECT_EQ(shapes(CudaDriver().member), shapes(static_cast<decltype(&(symbol))>(nullptr))) << #symbol;
#include "probes/cuda_calls.inc"
#undef CUDA_CALL
}

TEST(CudaAbi, Constants) {
  EXPECT_EQ(CudaDriver::kNotReady, CUDA_ERROR_NOT_READY);
  EXPECT_EQ(CudaDriver::kMemoryClockKhz, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
  EXPECT_EQ(CudaDriver::kMemoryBusBits, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
}

}  // namespace
}  // namespace gpusleuth
