#include "probes/gpu_load.hpp"

#include <future>
#include <latch>
#include <vector>

#include "base/system/shared_library.hpp"

namespace gpusleuth {
namespace {

constexpr size_t kFilledBytes = size_t{512} << 20U;
constexpr size_t kCopiedBytes = size_t{16} << 20U;
constexpr int kFillsPerCopy = 16;

// CUDA's driver interface and HIP have these with the same parameters. A device pointer is 64 bits in both.
struct Runtime {
  int (*init)(unsigned);
  int (*count)(int*);
  int (*retain_context)(void**, int);
  int (*set_context)(void*);
  int (*allocate)(uint64_t*, size_t);
  int (*fill)(uint64_t, unsigned, size_t);
  int (*copy_in)(uint64_t, const void*, size_t);
};

Result<SharedLibrary> load_runtime_library(Vendor vendor) {
  if (vendor == Vendor::nvidia) {
    return SharedLibrary::load({"libcuda.so.1"});
  }
  return SharedLibrary::load(
      {"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "/opt/rocm/lib/libamdhip64.so"});
}

Result<Runtime> load_runtime(Vendor vendor) {
  const bool cuda = vendor == Vendor::nvidia;
  const auto library = load_runtime_library(vendor);
  if (!library) {
    return fail(library.error());
  }
  Runtime runtime{};
  std::string missing;
  const auto find = [&]<class Function>(Function*& function, const char* cuda_name, const char* hip_name) {
    const char* name = cuda ? cuda_name : hip_name;
    function = library->find<Function>(name);
    if (function == nullptr) {
      missing = name;
    }
  };
  find(runtime.init, "cuInit", "hipInit");
  find(runtime.count, "cuDeviceGetCount", "hipGetDeviceCount");
  find(runtime.retain_context, "cuDevicePrimaryCtxRetain", "hipDevicePrimaryCtxRetain");
  find(runtime.set_context, "cuCtxSetCurrent", "hipCtxSetCurrent");
  find(runtime.allocate, "cuMemAlloc_v2", "hipMalloc");
  find(runtime.fill, "cuMemsetD32_v2", "hipMemsetD32");
  find(runtime.copy_in, "cuMemcpyHtoD_v2", "hipMemcpyHtoD");
  if (missing.empty()) {
    return Result<Runtime>(runtime);
  }
  return fail("the GPU runtime lacks {}", missing);
}

// Returns the runtime's error code. The process's end frees what is allocated here.
int load_one(const Runtime& runtime, int gpu, Duration duration, std::latch& ready) {
  const std::vector<char> host(kCopiedBytes);
  void* context = nullptr;
  uint64_t memory = 0;
  int code = runtime.retain_context(&context, gpu);
  if (code == 0) {
    code = runtime.set_context(context);
  }
  if (code == 0) {
    code = runtime.allocate(&memory, kFilledBytes);
  }
  ready.count_down();
  for (const TimePoint end = Clock::now() + duration; code == 0 && Clock::now() < end;) {
    for (int i = 0; i < kFillsPerCopy && code == 0; ++i) {
      code = runtime.fill(memory, 0x12345678, kFilledBytes / 4);
    }
    // It waits for the fills, which keeps the queue short.
    if (code == 0) {
      code = runtime.copy_in(memory, host.data(), host.size());
    }
  }
  return code;
}

}  // namespace

Status load_gpus(Vendor vendor, Duration duration, const std::function<void(int gpus)>& started) {
  const auto runtime = load_runtime(vendor);
  if (!runtime) {
    return fail(runtime.error());
  }
  int count = 0;
  if (const int code = runtime->init(0); code != 0 || runtime->count(&count) != 0 || count <= 0) {
    return fail("the GPU runtime finds no GPU (error {})", code);
  }
  std::latch ready(count);
  std::vector<std::future<int>> loads;
  loads.reserve(static_cast<size_t>(count));
  for (int gpu = 0; gpu < count; ++gpu) {
    loads.push_back(std::async(std::launch::async, load_one, std::cref(*runtime), gpu, duration, std::ref(ready)));
  }
  ready.wait();
  started(count);
  for (size_t gpu = 0; gpu < loads.size(); ++gpu) {
    if (const int code = loads[gpu].get(); code != 0) {
      return fail("GPU {} could not be put under load (error {} of the GPU runtime)", gpu, code);
    }
  }
  return {};
}

}  // namespace gpusleuth
