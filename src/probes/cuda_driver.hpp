#pragma once

#include <cstddef>
#include <cstdint>

#include "base/error.hpp"

namespace gpusleuth {

// The calls of libcuda that the probes use. The tests hold their types against NVIDIA's cuda.h.
struct CudaDriver {
  using Address = uint64_t;
  using Handle = void*;  // a context, a stream or an event

  static constexpr int kNotReady = 600;
  static constexpr int kMemoryClockKhz = 36;
  static constexpr int kMemoryBusBits = 37;

#define CUDA_CALL(member, symbol, ...) int (*member)(__VA_ARGS__) = nullptr;
#include "probes/cuda_calls.inc"
#undef CUDA_CALL

  // Fails if libcuda.so.1 or one of the calls is missing.
  static Result<CudaDriver> load();
};

}  // namespace gpusleuth
