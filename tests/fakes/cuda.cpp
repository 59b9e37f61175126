// Enough of libcuda for the probes and the load. It checks contexts and ranges as the real one would, moves real bytes,
// and keeps a clock of its own, so that its figures are those of the scenario whatever the machine.

#include <cuda.h>
#include <sys/mman.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <array>
#include <csignal>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <set>
#include <sstream>

// NOLINTBEGIN(readability-identifier-naming,performance-no-int-to-ptr): cuda.h names them, and has addresses as numbers
struct CUctx_st {
  int id = 0;  // the GPU's place in the scenario
  double now_ms = 0;
  bool busy = false;
  std::set<CUcontext> peers;
};

struct CUevent_st {
  CUcontext context = nullptr;
  double at_ms = 0;
};

namespace {

using Json = nlohmann::json;

std::array<CUctx_st, 64> contexts;
std::vector<int> visible;
thread_local CUcontext current = nullptr;
std::mutex memory_mutex;
std::map<CUdeviceptr, std::pair<size_t, CUcontext>> allocations;  // without a context, the host's pinned ones

const Json& scenario() {
  static const Json root = Json::parse(std::ifstream(std::getenv("FAKE_NVML_SCENARIO")));
  return root;
}

// What the scenario's "cuda" says of a path, or under "again" once the probes have run so often.
Json setting(const std::string& key) {
  static const Json all = [] {
    Json given = scenario().value("cuda", Json::object());
    const std::string runs = std::string(std::getenv("FAKE_NVML_SCENARIO")) + ".runs";
    std::ofstream(runs, std::ios::app) << '.';
    if (std::ifstream(runs, std::ios::ate).tellg() >= given.value("again_from_run", 1000)) {
      given.update(given["again"]);
    }
    return given;
  }();
  return all.value(key, Json());
}

bool owns(CUcontext context, CUdeviceptr address, size_t bytes) {
  const std::lock_guard lock(memory_mutex);
  const auto found = allocations.find(address);
  return found != allocations.end() && found->second.second == context && bytes <= found->second.first;
}

CUdeviceptr allocate(CUcontext context, size_t bytes) {
  const auto address = reinterpret_cast<CUdeviceptr>(
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  const std::lock_guard lock(memory_mutex);
  allocations[address] = {bytes, context};
  return address;
}

CUresult play(const Json& script) {
  while (script == "hang") {
    pause();
  }
  if (script == "crash") {
    (void)std::raise(SIGKILL);
  }
  if (script.is_object()) {
    return script.value("error", CUDA_SUCCESS);
  }
  return CUDA_SUCCESS;
}

// In GB/s, as on an H100. A null context is the host.
double usual_speed(CUcontext from, CUcontext to) {
  if (from == to) {
    return 1300;
  }
  if (from == nullptr || to == nullptr) {
    return 54;
  }
  if (from->peers.contains(to)) {
    return 375;
  }
  return 20;
}

CUresult copy(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes) {
  if (current == nullptr || !owns(to_context, to, bytes) || !owns(from_context, from, bytes)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  const auto name = [](CUcontext end) { return end == nullptr ? "host" : std::to_string(end->id); };
  const Json script = setting(name(from_context) + ">" + name(to_context));
  if (bytes > 8) {
    const double speed = script.is_number() ? script.get<double>() : usual_speed(from_context, to_context);
    current->now_ms += static_cast<double>(bytes) / speed / 1e6;
  } else {
    double latency_us = 0;
    if (script.is_object()) {
      latency_us = script.value("latency", 0.0);
    }
    current->now_ms += (2 + latency_us) / 1000;
  }
  // Copies in a row move the same bytes, and so only the first needs to.
  if (!std::exchange(current->busy, true) || bytes <= 8) {
    std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), bytes);
    if (script == "corrupt" && bytes > 4100) {
      reinterpret_cast<unsigned char*>(to)[4100] ^= 4U;
    }
  }
  setenv("FAKE_GPU_LOADED", "1", 0);
  return play(script);
}

CUresult finish_work() {
  if (current == nullptr) {
    return CUDA_ERROR_INVALID_CONTEXT;
  }
  current->busy = false;
  unsetenv("FAKE_GPU_LOADED");
  return CUDA_SUCCESS;
}

int id_of(CUdevice device) { return visible.at(static_cast<size_t>(device)); }

CUresult give(const std::string& text, char* out, int room) {
  (void)std::snprintf(out, static_cast<size_t>(room), "%s", text.c_str());
  return CUDA_SUCCESS;
}

}  // namespace

CUresult cuInit(unsigned Flags) {
  if (const char* chosen = std::getenv("CUDA_VISIBLE_DEVICES")) {
    std::istringstream list(chosen);
    for (std::string name; std::getline(list, name, ',');) {
      visible.push_back(std::stoi(name.substr(name.rfind('-') + 1)));
    }
  } else {
    for (size_t id = 0; id < scenario()["gpus"].size(); ++id) {
      visible.push_back(static_cast<int>(id));
    }
  }
  if (Flags != 0) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  return play(setting("start"));
}

CUresult cuGetErrorName(CUresult /*error*/, const char** pStr) {
  *pStr = "CUDA_ERROR_FAKE";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = static_cast<int>(visible.size());
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int len, CUdevice dev) {
  return give(scenario()["gpus"][static_cast<size_t>(id_of(dev))].value("name", "Fake H100 80GB HBM3"), name, len);
}

CUresult cuDeviceGetPCIBusId(char* pciBusId, int len, CUdevice dev) {
  return give("0000:" + std::to_string(id_of(dev) + 1) + "A:00.0", pciBusId, len);
}

CUresult cuDeviceGetAttribute(int* pi, CUdevice_attribute attrib, CUdevice /*dev*/) {
  *pi = 0;
  if (attrib == CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) {
    *pi = 2619000;
  } else if (attrib == CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) {
    *pi = 5120;
  }
  return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int* canAccessPeer, CUdevice /*dev*/, CUdevice /*peerDev*/) {
  *canAccessPeer = setting("p2p") == false ? 0 : 1;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* pctx, CUdevice dev) {
  *pctx = &contexts.at(static_cast<size_t>(id_of(dev)));
  (*pctx)->id = id_of(dev);
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
  current = ctx;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() { return finish_work(); }

CUresult cuCtxEnablePeerAccess(CUcontext peerContext, unsigned /*Flags*/) {
  if (!current->peers.insert(peerContext).second) {
    return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
  }
  return CUDA_SUCCESS;
}

CUresult cuCtxDisablePeerAccess(CUcontext peerContext) {
  if (current->peers.erase(peerContext) > 0) {
    return CUDA_SUCCESS;
  }
  return CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
}

CUresult cuMemAlloc(CUdeviceptr* dptr, size_t bytesize) {
  *dptr = allocate(current, bytesize);
  if (current == nullptr) {
    return CUDA_ERROR_INVALID_CONTEXT;
  }
  return play(setting("allocate"));
}

CUresult cuMemHostAlloc(void** pp, size_t bytesize, unsigned Flags) {
  *pp = reinterpret_cast<void*>(allocate(nullptr, bytesize));
  if (Flags == CU_MEMHOSTALLOC_PORTABLE && current != nullptr) {
    return CUDA_SUCCESS;
  }
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemFreeHost(void* p) {
  if (allocations.erase(reinterpret_cast<CUdeviceptr>(p)) > 0) {
    return CUDA_SUCCESS;
  }
  return CUDA_ERROR_INVALID_VALUE;
}

// The load fills far more than a test can afford to touch.
CUresult cuMemsetD32(CUdeviceptr dstDevice, unsigned ui, size_t N) {
  if (!owns(current, dstDevice, N * 4)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  std::fill_n(reinterpret_cast<unsigned*>(dstDevice), ui == 0 ? N : 1, ui);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void* /*srcHost*/, size_t ByteCount) {
  usleep(10000);
  if (!owns(current, dstDevice, ByteCount)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void* srcHost, size_t ByteCount, CUstream /*hStream*/) {
  return copy(dstDevice, current, reinterpret_cast<CUdeviceptr>(srcHost), nullptr, ByteCount);
}

CUresult cuMemcpyDtoHAsync(void* dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream /*hStream*/) {
  return copy(reinterpret_cast<CUdeviceptr>(dstHost), nullptr, srcDevice, current, ByteCount);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount, CUstream /*hStream*/) {
  return copy(dstDevice, current, srcDevice, current, ByteCount);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice, CUcontext srcContext,
                           size_t ByteCount, CUstream /*hStream*/) {
  return copy(dstDevice, dstContext, srcDevice, srcContext, ByteCount);
}

CUresult cuStreamQuery(CUstream /*hStream*/) { return current->busy ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS; }

CUresult cuEventCreate(CUevent* phEvent, unsigned /*Flags*/) {
  *phEvent = new CUevent_st{current};
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream /*hStream*/) {
  hEvent->at_ms = current->now_ms;
  if (hEvent->context != current) {
    return CUDA_ERROR_INVALID_HANDLE;
  }
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent /*hEvent*/) { return finish_work(); }

CUresult cuEventElapsedTime(float* pMilliseconds, CUevent hStart, CUevent hEnd) {
  *pMilliseconds = static_cast<float>(hEnd->at_ms - hStart->at_ms);
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,performance-no-int-to-ptr)
