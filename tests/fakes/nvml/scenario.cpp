#include "scenario.hpp"

#include <sys/resource.h>
#include <sys/stat.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <deque>
#include <fstream>
#include <map>
#include <mutex>
#include <thread>

namespace fake {
namespace {

using namespace std::chrono_literals;

std::mutex state_mutex;
std::mutex global_lock;
std::deque<nvmlDevice_st> handles;
std::vector<nvmlDevice_t> listed;
std::map<std::pair<nvmlDevice_t, unsigned>, nvmlDevice_t> mig_handles;

double seconds(clockid_t clock) {
  timespec time{};
  (void)clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) / 1e9);
}

Json load(const char* path) {
  Json root = Json::parse(std::ifstream(path));
  int place = 0;
  for (Json& gpu : root["gpus"]) {
    Json merged = Json::parse(std::ifstream(std::string(FAKE_GPU_MODELS "/") + gpu.value("model", "h100") + ".json"));
    merged["id"] = place++;
    // A scenario that sets the utilisation means the engine's activity too, unless it gives that itself.
    if (const Json::json_pointer util("/values/gpu_util"); merged.contains("gpm") && gpu.contains(util)) {
      merged["gpm"]["GRAPHICS_UTIL"] = gpu[util];
    }
    merged.merge_patch(gpu);
    gpu = std::move(merged);
  }
  return root;
}

const Json& state_of(const Json* gpu, std::string_view function) {
  static const Json lost = "lost";
  static const Json healthy;
  if (gpu == nullptr) {
    return lost;
  }
  const Json& only_in = member(*gpu, "only_in");
  if (only_in.is_null() || only_in.get_ref<const std::string&>() == function) {
    return member(*gpu, "state");
  }
  return healthy;
}

bool is(const Json& state, std::string_view name) {
  return state.is_string() && state.get_ref<const std::string&>() == name;
}

void spend_time(const Json& gpu, std::string_view function) {
  if (const Json& only_in = member(gpu, "only_in"); !only_in.is_null() && !is(only_in, function)) {
    return;
  }
  if (const auto delay = number(gpu, "delay_ms")) {
    std::this_thread::sleep_for(*delay * 1ms);
  }
  if (const auto burn = number(gpu, "burn_ms")) {
    const CpuCost cost(*burn * 1000);
  }
}

}  // namespace

CpuCost::CpuCost(double microseconds) : end_(seconds(CLOCK_THREAD_CPUTIME_ID) + (microseconds / 1e6)) {}

CpuCost::~CpuCost() {
  while (seconds(CLOCK_THREAD_CPUTIME_ID) < end_) {
  }
}

double cost_of(const Json& gpu, std::string_view name) { return number(member(gpu, "cpu_us"), name).value_or(0); }

std::shared_ptr<const Json> scenario() {
  static std::shared_ptr<const Json> current;
  static std::tuple<ino_t, time_t, long> version;
  const std::lock_guard lock(state_mutex);
  const char* path = std::getenv("FAKE_NVML_SCENARIO");
  struct stat status{};
  if (path != nullptr && stat(path, &status) == 0) {
    const std::tuple seen(status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    if (std::exchange(version, seen) != seen) {
      current = std::make_shared<const Json>(load(path));
    }
  }
  if (current) {
    return current;
  }
  return std::make_shared<const Json>(Json::object());
}

void block_while(std::string_view flag) {
  while (member(*scenario(), flag) == true) {
    std::this_thread::sleep_for(10ms);
  }
}

void enumerate() {
  const auto root = scenario();
  const std::lock_guard lock(state_mutex);
  listed.clear();
  for (const Json& gpu : member(*root, "gpus")) {
    listed.push_back(&handles.emplace_back());
    listed.back()->id = gpu["id"];
  }
}

unsigned gpu_count() {
  const std::lock_guard lock(state_mutex);
  return static_cast<unsigned>(listed.size());
}

nvmlDevice_t gpu_handle(unsigned index) {
  const std::lock_guard lock(state_mutex);
  if (index < listed.size()) {
    return listed[index];
  }
  return nullptr;
}

nvmlDevice_t mig_handle(nvmlDevice_t parent, unsigned slot) {
  const std::lock_guard lock(state_mutex);
  nvmlDevice_t& handle = mig_handles[{parent, slot}];
  if (handle == nullptr) {
    handle = &handles.emplace_back();
    handle->id = parent->id;
    handle->mig_slot = static_cast<int>(slot);
  }
  return handle;
}

const Json* find_gpu(const Json& root, int id) {
  for (const Json& gpu : member(root, "gpus")) {
    if (member(gpu, "id") == id) {
      return &gpu;
    }
  }
  return nullptr;
}

const Json& member(const Json& object, std::string_view key) {
  static const Json null;
  const auto found = object.find(key);
  if (found == object.end()) {
    return null;
  }
  return *found;
}

std::optional<double> number(const Json& object, std::string_view key) {
  const Json& value = member(object, key);
  if (value.is_object()) {
    return value["rate"].get<double>() * seconds(CLOCK_MONOTONIC);
  }
  if (value.is_number()) {
    return std::optional(value.get<double>());
  }
  return std::nullopt;
}

nvmlReturn_t call(nvmlDevice_t device, std::string_view function,
                  const std::function<nvmlReturn_t(const Json&)>& answer) {
  if (device == nullptr) {
    return NVML_ERROR_INVALID_ARGUMENT;
  }
  CpuCost cost;
  auto root = scenario();
  std::unique_lock lock(global_lock, std::defer_lock);
  if (member(*root, "global_lock") == true) {
    lock.lock();
  }
  const bool forever = is(state_of(find_gpu(*root, device->id), function), "hang_forever");
  for (; forever || is(state_of(find_gpu(*root, device->id), function), "hang"); root = scenario()) {
    std::this_thread::sleep_for(10ms);
  }
  const Json* gpu = find_gpu(*root, device->id);
  const Json& state = state_of(gpu, function);
  if (is(state, "crash")) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    (void)std::raise(SIGSEGV);
  }
  if (gpu == nullptr || is(state, "lost") || device->seen_lost) {
    device->seen_lost = true;
    return NVML_ERROR_GPU_IS_LOST;
  }
  if (state.is_number()) {
    return state.get<nvmlReturn_t>();
  }
  cost.add(cost_of(*gpu, function));
  spend_time(*gpu, function);
  if (device->mig_slot < 0) {
    return answer(*gpu);
  }
  for (const Json& instance : member(*gpu, "mig")) {
    if (member(instance, "slot") == device->mig_slot) {
      return answer(instance);
    }
  }
  return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t copy_text(std::string_view text, char* out, unsigned length) {
  if (text.size() >= length) {
    return NVML_ERROR_INSUFFICIENT_SIZE;
  }
  out[text.copy(out, text.size())] = '\0';
  return NVML_SUCCESS;
}

}  // namespace fake
